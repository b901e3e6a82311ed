"""PyTorch and Optuna are optional."""

from importlib.util import find_spec

from ...common.errors import DarkforestError


def require_extra() -> None:
    """Say how to install what the networks need, if it is absent. Imports neither."""
    if absent := [name for name in ("torch", "optuna") if find_spec(name) is None]:
        raise DarkforestError(
            f"The void networks need {' and '.join(absent)}. Install the extra `voids`: "
            'in darkforest\'s folder, pip install ".[voids]"'
        )
