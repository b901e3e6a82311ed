"""Settings from the options of a command, which have the same names."""

from typing import TYPE_CHECKING, Any, TypeVar

from ..pipeline.common.errors import InputError

if TYPE_CHECKING:
    from ..pipeline.common.settings import Settings

Chosen = TypeVar("Chosen", bound="Settings")


def settings_from(kind: type[Chosen], /, **options: Any) -> Chosen:
    """Options that were not given keep the settings' defaults."""
    from pydantic import ValidationError

    try:
        return kind.model_validate({key: each for key, each in options.items() if each is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise InputError(f"Wrong options: {message}.") from None
        option, *inner = map(str, fault["loc"])
        where = " ".join([f"--{option.replace('_', '-')}", *inner[:1], str(fault["input"])])
        raise InputError(f"{where}: {message}.") from None
