"""Writes that leave either the old file or the whole new one, and plain reads."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import DarkforestError, InputError
from .limits import RECORD_BYTES, TABLE_BYTES, require_at_most


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name beside `path`; sync what is written there and rename it into place.

    The caller may create a file or a folder. A folder cannot replace one that holds anything.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        yield temporary
        for written in temporary.rglob("*") if temporary.is_dir() else [temporary]:
            descriptor = os.open(written, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_text(path: Path, *, most_bytes: int = TABLE_BYTES) -> str:
    """The text of a user's file, which must be UTF-8."""
    try:
        require_at_most(most_bytes, path.stat().st_size, path)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path) -> dict[str, Any] | None:
    """A record that darkforest wrote, or None if it is not there."""
    try:
        with path.open("rb") as file:
            require_at_most(RECORD_BYTES, os.fstat(file.fileno()).st_size, path)
            record = json.load(file)
        if not isinstance(record, dict):
            raise ValueError("it holds no keys")
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise DarkforestError(f"{path} is damaged ({error}). Restore or delete it.") from None
    return record


def listing(folder: Path) -> list[str]:
    """The names in a folder, which need not exist."""
    try:
        return os.listdir(folder)  # noqa: PTH208 - building Paths would double the time of `status`
    except FileNotFoundError:
        return []


def expanded(path: str | Path) -> Path:
    """With a leading ~ made the home folder. Unlike pathlib, it leaves an unknown user's alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
