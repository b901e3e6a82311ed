"""From settings to the data that a likelihood uses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from ...common.arrays import Bools, Floats
from ...common.errors import InputError
from ...common.tables import read_table
from .catalogue import PUBLISHED, Published
from .fetch import require_fetched
from .flux import FluxData
from .measurement import read_measurement
from .nuisance import nuisance_terms
from .settings import Columns, DataSettings, TableSettings

#: A cut keeps the points that miss it only by floating-point error.
_EDGE = 1e-9


def load_data(settings: DataSettings) -> FluxData:
    """A measurement, with its cuts applied and its nuisance terms."""
    if settings.name:
        return _finish(_published(PUBLISHED[settings.name], settings.path), settings)
    if settings.path:
        return _finish(_own_table(settings.path, settings), settings)
    raise InputError("These data are a mock, which needs its simulation. Run the campaign.")


def mock_data(settings: DataSettings, z: Floats, k: Floats, p1d: Floats) -> FluxData:
    """A simulation's power, with the mock's errors, its noise if any, and the cuts.

    The noise is drawn before the cuts, so analyses with other cuts see the same points.
    """
    if settings.mock is None:
        raise InputError("These data are a measurement, not a mock.")
    covariance = np.diag((settings.mock.relative_error * p1d) ** 2)
    data = FluxData("mock", z, k, p1d, covariance, is_mock=True)
    if settings.mock.noise:
        scatter = np.random.default_rng(settings.mock.seed).normal(scale=data.sigma)
        data = replace(data, p1d=data.p1d + scatter)
    return _finish(data, settings)


def _published(published: Published, folder: Path | None) -> FluxData:
    if folder is None:
        require_fetched(published)
        folder = published.cache
    for name in published.checksums:
        if not (folder / name).is_file():
            raise InputError(
                f"{folder / name} is missing. `path` must be the folder of {published.name}; "
                f"or remove it and run `darkforest data fetch {published.name}`."
            )
    parts = [
        read_measurement(
            read_table(folder / part.table[0]),
            TableSettings(
                **published.layout, redshift=part.redshift, covariance=folder / part.covariance[0]
            ),
            binary_covariance=published.binary_covariance,
        )
        for part in published.parts
    ]
    z, k, p1d = np.hstack([(part.z, part.k, part.p1d) for part in parts])
    covariance = block_diag(*(part.covariance for part in parts))
    notes = tuple(note for part in parts for note in part.notes)
    return FluxData(
        published.name, z, k, p1d, covariance, reference=published.reference, notes=notes
    )


def _own_table(path: Path, settings: TableSettings) -> FluxData:
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Give the `name` of the published set in it "
            f"({', '.join(PUBLISHED)}), or the path of a table."
        )
    table = read_table(path)
    if not table.names and settings.columns == Columns():
        for published in PUBLISHED.values():
            if path.name in published.checksums:
                known = TableSettings(**published.layout).columns
                settings = settings.model_copy(update={"columns": known})
    return replace(read_measurement(table, settings), name=path.stem)


def _finish(data: FluxData, settings: DataSettings) -> FluxData:
    keep = _kept(data, settings)
    return replace(
        data,
        name=settings.label or data.name,
        z=data.z[keep],
        k=data.k[keep],
        p1d=data.p1d[keep],
        covariance=data.covariance[np.ix_(keep, keep)],
        terms=nuisance_terms(settings.nuisance, data, keep),
    )


def _kept(data: FluxData, settings: DataSettings) -> Bools:
    dropped = [data.own_redshift(z, "drop_redshifts") for z in settings.drop_redshifts]
    keep = ~np.isin(data.z, dropped)
    for values, limits in ((data.k, settings.k_range), (data.z, settings.z_range)):
        if limits:
            keep &= (values >= limits[0] * (1 - _EDGE)) & (values <= limits[1] * (1 + _EDGE))
    if not keep.any():
        raise InputError(
            f"The cuts leave no point of {data.name}, which has k from {data.k.min():.3g} to "
            f"{data.k.max():.3g} s/km and z from {data.z[0]:g} to {data.z[-1]:g}. Widen them."
        )
    return keep
