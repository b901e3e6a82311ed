"""The text files of VIDE (Sutter et al. 2015), in which GIGANTES is published."""

import re
from pathlib import Path

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.files import read_text
from ..common.tables import read_table
from .catalogue import Catalogue, Origin, from_columns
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
_SHAPES_WIDTH = 14


def is_vide(path: Path) -> bool:
    return path.is_dir() or bool(_FILE.fullmatch(path.name))


def read_vide(path: Path) -> Catalogue:
    """One catalogue, named by any of its files. A sample's folder means its default catalogue."""
    if path.is_dir():
        found = [*path.glob("centers_all_*.out")] or [*path.glob("*/centers_all_*.out")]
        if len(found) != 1:
            raise InputError(
                f"{path} holds {len(found)} files named centers_all_*.out. "
                "Name the folder of one VIDE sample, or its centers file."
            )
        (path,) = found
    if not (name := _FILE.fullmatch(path.name)):
        raise InputError(f"{path} is not named as VIDE names its files. Name its centers file.")
    centers, shapes = (
        path.with_name(
            "{prefix}{kind}_{portion}_{sample}.out".format(kind=kind, **name.groupdict())
        )
        for kind in ("centers", "shapes")
    )
    columns = dict(zip(_CENTERS, read_table(centers).array(columns=len(_CENTERS)).T, strict=True))
    columns["ellipticity"] = _ellipticities(shapes, columns["void_id"], centers)
    return from_columns(columns, _origin(path.parent, name["prefix"], name["sample"]))


def _ellipticities(shapes: Path, ids: Floats, centers: Path) -> Floats:
    own_ids, values = read_table(shapes).array(columns=_SHAPES_WIDTH).T[:2]
    order = np.argsort(own_ids)
    if not np.array_equal(own_ids[order], np.unique(ids)) or len(own_ids) != len(ids):
        raise InputError(
            f"{shapes} ({len(own_ids)} voids) and {centers.name} ({len(ids)}) do not list the same "
            "void IDs once each. One may be cut short: copy both again."
        )
    return np.asarray(values[order[np.searchsorted(own_ids[order], ids)]])


def _origin(folder: Path, prefix: str, sample: str) -> Origin:
    """VIDE does not record its merging threshold, so only GIGANTES's settings are known."""
    info = folder / "sample_info.txt"
    facts = dict(re.findall(r"^(.+?): *(\S+)", read_text(info) if info.exists() else "", re.M))

    def number(name: str) -> float | None:
        try:
            return float(facts[name]) if name in facts else None
        except ValueError:
            raise InputError(f"In {info}, {name} is {facts[name]!r}. Write a number.") from None

    finder = tracers = None
    if _GIGANTES.fullmatch(sample):
        top_level_only, cut = next(key for key, own in _PREFIXES.items() if own == prefix)
        finder = FinderSettings(
            top_level_only=top_level_only,
            max_central_density=FinderSettings().max_central_density if cut else None,
            min_radius_mpc_h=number("Minimum void size actually used (Mpc/h)") or 2.0,
        )
        shifted = number("Peculiar velocities included")
        tracers = TracerSettings(redshift_space="z" if shifted else None)
    count = number("Total number of tracers")
    redshift = re.search(r"_z(\d+\.\d+)_d\d+$", sample)
    return Origin(
        number("Simulation box length (Mpc/h)"),
        int(count) if count else None,
        float(redshift[1]) if redshift else None,
        finder,
        tracers,
    )
