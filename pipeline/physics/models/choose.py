"""From settings to a model."""

from pathlib import Path
from typing import cast

from .axion import AXION
from .base import Model
from .generic import CDM, free_shape
from .scattering import proton_scattering
from .settings import ModelSettings
from .thermal import thermal_relic
from .user_file import model_in_file


def load_model(settings: ModelSettings) -> Model:
    match settings.name:
        case "ula":
            return AXION
        case "wdm":
            return thermal_relic(settings.fit, settings.spin)
        case "scattering":
            return proton_scattering(cast(float, settings.mass_ev))
        case "free":
            return free_shape({str(name): pair for name, pair in settings.ranges.items()})
        case "cdm":
            return CDM
        case "python":
            return model_in_file(cast(Path, settings.path))
        case "table":
            from .tabulated import tabulated_model  # SciPy's optimizers are slow to import

            return tabulated_model(settings)
