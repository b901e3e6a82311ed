"""`voids find`: the voids in one file of tracers."""

import json
import math
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..pipeline.common.errors import InputError
from .context import json_option
from .option_settings import settings_from

if TYPE_CHECKING:
    from ..pipeline.voids.catalogue import Catalogue
    from ..pipeline.voids.settings import FinderSettings


@click.command()
@click.argument("path", metavar="TRACERS", type=click.Path(path_type=Path))
@click.option("--box", type=float, help="The side in Mpc/h, unless the file records it.")
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv file, or an .h5 file, which also lists the members. May be repeated.",
)
@click.option(
    "--vide",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write VIDE's text files into this folder.",
)
@click.option(
    "--merging-threshold",
    type=float,
    help="Merge zones across ridges up to this density (0.2). 1e-9 merges none, and inf all.",
)
@click.option(
    "--max-central-density", type=float, help="Drop voids with denser centres (0.2; inf for none)."
)
@click.option("--min-radius-mpc-h", type=float, help="Drop smaller voids (2).")
@click.option(
    "--subvoids/--top-level-only", default=None, help="Keep voids within others, or not (not)."
)
@click.option("--untrimmed", is_flag=True, help="Short for --subvoids --max-central-density inf.")
@click.option("--min-mass-msun-h", type=float, help="Use only halos at least this massive.")
@click.option("--subsample", type=float, help="Use this fraction of the tracers (1).")
@click.option("--seed", type=int, help="Chooses the subsample (0).")
@click.option(
    "--redshift-space", type=click.Choice(["x", "y", "z"]), help="The line of sight (real space)."
)
@click.option(
    "--kind",
    type=click.Choice(["halos", "particles"]),
    help="What an array or a table holds, for the record (halos).",
)
@click.option("--position", help="Three columns, as x,y,z or 2,3,4, or one dataset.")
@click.option("--velocity", help="The same, of peculiar velocities in km/s.")
@click.option("--mass", help="The column or dataset of masses in Msun/h.")
@click.option("--units", type=click.Choice(["Mpc/h", "kpc/h"]), help="Of the positions (Mpc/h).")
@click.option("--redshift", type=float, help="Unless the file records it.")
@click.option("--omega-m", type=float, help="For redshift space, unless the file records it.")
@click.option("--threads", type=click.IntRange(1), help="At most this many (all cores given).")
@json_option
def find(
    path: Path,
    box: float | None,
    outputs: tuple[Path, ...],
    vide: Path | None,
    threads: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the voids in a periodic box, as VIDE does, with the cuts of GIGANTES.

    TRACERS is a .npy or .npz array, a text or CSV table, an HDF5 file, a snapshot, an MP-Gadget
    halo catalogue (PIG_002) or a Quijote one (groups_004). Densities are in units of the mean.
    """
    from ..pipeline.voids import store
    from ..pipeline.voids.finder import voids_of
    from ..pipeline.voids.settings import SourceSettings, TracerSettings
    from ..pipeline.voids.tracers import read_tracers

    writers: dict[str, Callable[[Path, Catalogue], None]] = {".csv": store.write_csv}
    writers |= dict.fromkeys(store.HDF5_SUFFIXES, store.write_catalogue)
    if not outputs and not vide:
        raise InputError("Say where the voids go: -o voids.csv, -o voids.h5 or --vide FOLDER.")
    for output in outputs:
        if output.suffix.lower() not in writers:
            raise InputError(f"-o {output}: end the name with .csv or .h5, or use --vide FOLDER.")
        if output.resolve() == path.resolve():
            raise InputError(f"-o {output} would replace the tracers. Choose another name.")
    finder = _finder_settings(**options)
    choice = settings_from(TracerSettings, **{k: options[k] for k in TracerSettings.model_fields})
    stated = settings_from(SourceSettings, **{k: options[k] for k in SourceSettings.model_fields})

    catalogue = voids_of(read_tracers(path, choice, box, stated), finder, threads=threads)
    for output in outputs:
        writers[output.suffix.lower()](output, catalogue)
    if vide:
        store.write_vide(vide, catalogue)
    _report(catalogue, [*outputs, *filter(None, [vide])], as_json)


def _finder_settings(*, subvoids: bool | None, untrimmed: bool, **options: Any) -> "FinderSettings":
    """An infinite limit is no limit, which the settings hold as None."""
    from ..pipeline.voids.settings import FinderSettings

    if options["merging_threshold"] == 0:
        raise InputError(
            "--merging-threshold 0 is ambiguous. Give 1e-9 to merge no zones, or inf for no limit, "
            "which is what VIDE means by 0."
        )
    if untrimmed and options["max_central_density"] is None:
        options["max_central_density"] = math.inf
    options["top_level_only"] = not (untrimmed if subvoids is None else subvoids)
    limits = ("merging_threshold", "max_central_density")
    lifted = dict.fromkeys(name for name in limits if options[name] == math.inf)
    given = {name: options[name] for name in FinderSettings.model_fields}
    return settings_from(FinderSettings, **given | lifted).model_copy(update=lifted)


def _report(catalogue: "Catalogue", files: list[Path], as_json: bool) -> None:
    origin, columns = catalogue.origin, catalogue.columns()
    found = {
        "n_voids": len(catalogue),
        "n_tracers": origin.n_tracers,
        "box_mpc_h": origin.box_mpc_h,
    }
    for name in ("radius", "density_contrast", "ellipticity"):
        found[f"mean_{name}"] = float(columns[name].mean()) if len(catalogue) else None
    text = "{n_voids} voids among {n_tracers} tracers in a box of {box_mpc_h:g} Mpc/h."
    if len(catalogue):
        text += (
            " Mean radius {mean_radius:.3g} Mpc/h, density contrast {mean_density_contrast:.3f},"
            " ellipticity {mean_ellipticity:.3f}."
        )
        step = (
            f"darkforest voids infer --help, to infer cosmology from {shlex.quote(str(files[0]))}"
        )
    else:
        step = "give more tracers, or loosen the cuts with --untrimmed or --min-radius-mpc-h 0"
    record = found | {"files": list(map(str, files))}
    click.echo(json.dumps(record) if as_json else text.format(**found))
    click.echo(f"Next: {step}", err=True)
