"""From settings to the data that a likelihood uses."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from ...common.arrays import Floats
from ...common.errors import InputError
from ...common.tables import read_table
from .flux import FluxData
from .settings import DataSettings


def load_data(settings: DataSettings) -> FluxData:
    """A measurement, with its cuts applied."""
    files = settings.files()
    if not files:
        raise InputError("These data are a mock, which needs its simulation.")
    rows = np.vstack([read_table(path).array(columns=4) for path in files[:3]])
    covariance = block_diag(*(np.load(path) for path in files[3:]))
    z = np.repeat([4.24, 4.58, 4.95], 16)
    data = FluxData(
        "boera2019", z, 10 ** rows[:, 0], rows[:, 2], covariance, reference="Boera et al. 2019"
    )
    return _cut(data, settings)


def mock_data(settings: DataSettings, z: Floats, k: Floats, p1d: Floats) -> FluxData:
    """A simulation's power, with the mock's errors, its noise if any, and the cuts."""
    if settings.mock is None:
        raise InputError("These data are a measurement, not a mock.")
    covariance = np.diag((settings.mock.relative_error * p1d) ** 2)
    data = FluxData("mock", z, k, p1d, covariance, is_mock=True)
    if settings.mock.noise:
        scatter = np.random.default_rng(settings.mock.seed).normal(scale=data.sigma)
        data = replace(data, p1d=data.p1d + scatter)
    return _cut(data, settings)


def _cut(data: FluxData, settings: DataSettings) -> FluxData:
    keep = np.ones(data.z.size, dtype=bool)
    for values, limits in ((data.k, settings.k_range), (data.z, settings.z_range)):
        if limits:
            keep &= (values >= limits[0]) & (values <= limits[1])
    if not keep.any():
        raise InputError(f"The cuts leave no point of {data.name}. Widen them.")
    covariance = data.covariance[np.ix_(keep, keep)]
    return replace(data, z=data.z[keep], k=data.k[keep], p1d=data.p1d[keep], covariance=covariance)
