"""From settings to a model."""

from .axion import AXION
from .base import Model
from .settings import ModelSettings


def load_model(settings: ModelSettings) -> Model:
    return {"ula": AXION}[settings.name]
