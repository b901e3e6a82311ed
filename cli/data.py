"""`data`: measurements of the flux power spectrum."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..pipeline.common.errors import DarkforestError, InputError
from .option_settings import settings_from

if TYPE_CHECKING:
    from ..pipeline.inference.data.flux import FluxData

_FILE = click.Path(path_type=Path)


@click.group()
def data() -> None:
    """Fetch published measurements, and check how a table is read."""


@data.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--mirror", metavar="URL", help="A server with a copy of the cache folder.")
def fetch(names: tuple[str, ...], mirror: str | None) -> None:
    """Download boera2019, xq100 or kodiaq-squad; all three by default.

    The cache is $DARKFOREST_DATA, or else your own cache folder.
    """
    from ..pipeline.inference.data.catalogue import PUBLISHED
    from ..pipeline.inference.data.fetch import fetch as fetch_set

    for name in names:
        if name not in PUBLISHED:
            raise InputError(f"No data set is named {name!r}. Choose from {', '.join(PUBLISHED)}.")
    failures = []
    for name in names or PUBLISHED:
        try:
            fetch_set(PUBLISHED[name], mirror=mirror)
            click.echo(f"{name}: {PUBLISHED[name].cache}")
        except DarkforestError as error:
            failures.append(str(error))
    if failures:
        raise DarkforestError("\n".join(failures))
    click.echo(f"Next: darkforest data show {next(iter(names or PUBLISHED))}", err=True)


@data.command()
@click.argument("source", metavar="PATH")
@click.option("--columns", help="Such as '{z: 1, k: 2, p1d: 3, errors: [4, 5]}'; or by name.")
@click.option("--redshift", type=float, help="The redshift, if no column holds it.")
@click.option("--k-scale", type=click.Choice(["linear", "log10", "ln"]), help="k, or its log.")
@click.option("--k-units", type=click.Choice(["s/km", "h/Mpc", "1/Mpc"]), help="The unit of k.")
@click.option("--quantity", type=click.Choice(["P", "kP/pi"]), help="What the power is.")
@click.option("--omega-m", type=float, help="The matter density that a table in Mpc assumed.")
@click.option("--h", type=float, help="The h that a table in 1/Mpc assumed.")
@click.option("--covariance", type=_FILE, help="A matrix, or rows of i, j, C.")
@click.option("--inverse-covariance", type=_FILE, help="Its inverse, in its place.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def show(source: str, columns: str | None, as_json: bool, **options: Any) -> None:
    """Print the points of a data set, and how its files were understood.

    PATH is a table, a folder with a published set, or the name of a fetched one. Each option is
    also a key of `data` in campaign.yaml.
    """
    import yaml

    from ..pipeline.inference.data.load import load_data
    from ..pipeline.inference.data.settings import DataSettings

    try:
        stated = yaml.safe_load(columns or "")
    except yaml.YAMLError:
        raise InputError(f"--columns {columns} is not a mapping such as '{{z: 1}}'.") from None
    read = load_data(settings_from(DataSettings, **_located(source), columns=stated, **options))
    if as_json:
        result = {
            "name": read.name,
            "reference": read.reference,
            "z": read.z.tolist(),
            "k_s_km": read.k.tolist(),
            "p1d_km_s": read.p1d.tolist(),
            "sigma_km_s": read.sigma.tolist(),
            "notes": read.notes,
        }
        click.echo(json.dumps(result))
    else:
        _print(read)
    click.echo("Next: name these data under `data` in campaign.yaml.", err=True)


def _located(source: str) -> dict[str, Any]:
    """The `name` and `path` of a published set's name, its folder, or a table."""
    from ..pipeline.inference.data.catalogue import PUBLISHED

    path = Path(source)
    for name, published in PUBLISHED.items():
        if any((path / file).is_file() for file in published.checksums):
            return {"name": name, "path": path}
    return {"name": source} if source in PUBLISHED and not path.is_file() else {"path": path}


def _print(read: "FluxData") -> None:
    title = f"{read.name} ({read.reference})" if read.reference else read.name
    redshifts = ", ".join(f"{z:g}" for z in read.redshifts)
    for line in (f"{title}: {len(read.z)} points at z = {redshifts}", *read.notes):
        click.echo(f"# {line}")
    click.echo(f"{'z':>6} {'k [s/km]':>13} {'P [km/s]':>13} {'sigma [km/s]':>13}")
    for z, *rest in zip(read.z, read.k, read.p1d, read.sigma, strict=True):
        click.echo(f"{z:6g} " + " ".join(f"{value:13.6g}" for value in rest))
