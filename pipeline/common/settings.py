"""The base of every group of settings. Modules of settings import no NumPy."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    """Frozen, finite and closed to unknown keys.

    Defaults are validated, so that a default hashes the same as the same value read from a file.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


def _in_order(pair: Any) -> Any:
    if isinstance(pair, list | tuple) and len(pair) == 2:
        try:
            low, high = float(pair[0]), float(pair[1])
        except (TypeError, ValueError):
            return pair
        if low >= high:
            raise ValueError(f"the range {list(pair)} is reversed or empty; write [low, high]")
    return pair


Range = Annotated[tuple[float, float], BeforeValidator(_in_order)]
