"""The text files of VIDE (Sutter et al. 2015), in which GIGANTES is published."""

import re
from pathlib import Path

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.files import read_text
from ..common.tables import read_columns
from .catalogue import Catalogue, Origin, from_columns, inertia_tensors, table_text
from .settings import FinderSettings, TracerSettings

#: A file's prefix, by whether it holds the top level only and whether central density is cut.
_PREFIXES = {
    (True, True): "",
    (False, False): "untrimmed_",
    (False, True): "untrimmed_dencut_",
    (True, False): "trimmed_nodencut_",
}
_FILE = re.compile(
    rf"(?P<prefix>{'|'.join(_PREFIXES.values())})(?:centers|macrocenters|shapes|voidDesc)_"
    r"(?P<portion>all|central)_(?P<sample>.+)\.out"
)
_GIGANTES = re.compile(r"Quijote_(?:HR_)?\d+_ss1\.0_z[\d.]+_d00")
_CENTERS = (
    *("x", "y", "z", "volume_norm", "radius", "redshift", "volume", "void_id", "density_contrast"),
    *("n_tracers", "parent_id", "tree_level", "n_children", "central_density"),
)
_SHAPES_HEADER = "# void_id ellipticity eig1 eig2 eig3 " + " ".join(
    f"eigv{number}_{axis}" for number in "123" for axis in "xyz"
)
_DESCRIPTION = {
    "Void#": "rank",
    "FileVoid#": "void_id",
    "CoreParticle": "core_tracer",
    "CoreDens": "core_density",
    "ZoneVol": "zone_volume",
    "Zone#Part": "zone_tracers",
    "Void#Zones": "n_zones",
    "VoidVol": "volume_norm",
    "Void#Part": "n_tracers",
    "VoidDensContrast": "density_contrast",
    "VoidProb": "probability",
}

_INFO = "sample_info.txt"
_BOX, _TRACERS = "Simulation box length (Mpc/h)", "Total number of tracers"
_SHIFTED, _SMALLEST = "Peculiar velocities included", "Minimum void size actually used (Mpc/h)"


def is_vide(path: Path) -> bool:
    return path.is_dir() or bool(_FILE.fullmatch(path.name))


def centers_file(path: Path) -> Path:
    """That of the catalogue to which a file belongs. A sample's folder means its default one."""
    if path.is_dir():
        found = [*path.glob("centers_all_*.out")] or [*path.glob("*/centers_all_*.out")]
        if len(found) != 1:
            raise InputError(
                f"{path} holds {len(found)} files named centers_all_*.out. "
                "Name the folder of one VIDE sample, or a centers file."
            )
        return found[0]
    return path.with_name(_name(_parts(path), "centers"))


def read_vide(path: Path) -> Catalogue:
    """One catalogue: its `centers` and its `shapes`, joined on the void's ID."""
    centers = centers_file(path)
    parts = _parts(centers)
    columns = dict(zip(_CENTERS, _leading_columns(centers, len(_CENTERS)), strict=True))
    shapes = centers.with_name(_name(parts, "shapes"))
    columns["ellipticity"] = _ellipticities(shapes, columns["void_id"], centers)
    return from_columns(columns, _origin(centers.parent, parts["prefix"], parts["sample"]))


def vide_texts(catalogue: Catalogue, sample: str) -> dict[str, str]:
    """By file name, `centers` first. Only a catalogue with its members has all that they need."""
    origin, members = catalogue.origin, catalogue.members
    if not (members and origin.finder):
        raise InputError("VIDE's files need each void's members. Run `voids find` with --vide.")
    own = catalogue.columns()
    excess = catalogue.density_contrast - 1
    own |= {
        "rank": np.arange(len(catalogue)),
        "redshift": np.full(len(catalogue), origin.redshift or 0.0),
        "volume": 4 / 3 * np.pi * catalogue.radius**3,
        "zone_volume": np.bincount(members.zone, members.volume)[own["void_id"]],
        "zone_tracers": np.bincount(members.zone)[own["void_id"]],
        # That Poisson noise reaches this contrast (Neyrinck 2008, eq. 1).
        "probability": np.exp(-5.12 * excess - 0.8 * excess**2.8),
    }
    values, vectors = np.linalg.eigh(inertia_tensors(own))
    axes = vectors.transpose(2, 1, 0).reshape(9, -1)
    tables = {
        "centers": (f"# {' '.join(_CENTERS)}", [own[name] for name in _CENTERS]),
        "shapes": (_SHAPES_HEADER, [own["void_id"], own["ellipticity"], *values.T, *axes]),
        "macrocenters": ("", [own["void_id"], *catalogue.centre.T]),
        "voidDesc": (
            f"{origin.n_tracers} particles, {members.zone.max() + 1} voids.\n"
            + " ".join(_DESCRIPTION),
            [own[name] for name in _DESCRIPTION.values()],
        ),
    }
    cuts = origin.finder.top_level_only, origin.finder.max_central_density is not None
    parts = {"prefix": _PREFIXES[cuts], "portion": "all", "sample": sample}
    texts = {_name(parts, kind): table_text(*table, " ") for kind, table in tables.items()}
    facts = {
        "Sample name": sample,
        "Data type": "simulation",
        _SHIFTED: int(bool(origin.tracers and origin.tracers.redshift_space)),
        _BOX: origin.box_mpc_h,
        _TRACERS: origin.n_tracers,
        _SMALLEST: origin.finder.min_radius_mpc_h,
    }
    return texts | {_INFO: "".join(f"{name}: {value}\n" for name, value in facts.items())}


def _parts(path: Path) -> dict[str, str]:
    if not (name := _FILE.fullmatch(path.name)):
        raise InputError(f"{path} is not named as VIDE names its files. Name its centers file.")
    return name.groupdict()


def _name(parts: dict[str, str], kind: str) -> str:
    return f"{parts['prefix']}{kind}_{parts['portion']}_{parts['sample']}.out"


def _leading_columns(path: Path, count: int) -> Floats:
    return read_columns(path, lambda table: [table.place(n + 1) for n in range(count)]).T


def _ellipticities(shapes: Path, ids: Floats, centers: Path) -> Floats:
    own_ids, values = _leading_columns(shapes, 2)
    order = np.argsort(own_ids)
    if not np.array_equal(own_ids[order], np.unique(ids)) or len(own_ids) != len(ids):
        raise InputError(
            f"{shapes} ({len(own_ids)} voids) and {centers.name} ({len(ids)}) do not list the same "
            "void IDs once each. One may be cut short: copy both again."
        )
    return np.asarray(values[order[np.searchsorted(own_ids[order], ids)]])


def _origin(folder: Path, prefix: str, sample: str) -> Origin:
    """VIDE does not record its merging threshold, so only GIGANTES's settings are known."""
    info = folder / _INFO
    facts = dict(re.findall(r"^(.+?): *(\S+)", read_text(info) if info.exists() else "", re.M))

    def number(name: str) -> float | None:
        try:
            return float(facts[name]) if name in facts else None
        except ValueError:
            raise InputError(f"In {info}, {name} is {facts[name]!r}. Write a number.") from None

    top_level_only, cut = next(key for key, own in _PREFIXES.items() if own == prefix)
    finder = tracers = None
    partial: dict[str, bool | str | None] = {}
    if _GIGANTES.fullmatch(sample):
        finder = FinderSettings(
            top_level_only=top_level_only,
            max_central_density=FinderSettings().max_central_density if cut else None,
            min_radius_mpc_h=number(_SMALLEST) or 2.0,
        )
        tracers = TracerSettings(redshift_space="z" if number(_SHIFTED) else None)
    else:
        partial = {"finder.top_level_only": top_level_only, "finder.central_density_cut": cut}
        if _SHIFTED in facts:
            partial["tracers.redshift_space"] = "z" if number(_SHIFTED) else None
    count = number(_TRACERS)
    redshift = re.search(r"_z(\d+\.\d+)_d\d+$", sample)
    return Origin(
        number(_BOX),
        int(count) if count else None,
        float(redshift[1]) if redshift else None,
        finder,
        tracers,
        partial,
    )
