"""The cache of published data sets."""

import hashlib
from pathlib import Path

from ...common.errors import DarkforestError, InputError
from .catalogue import Published

_TIMEOUT_S = 30


def unfetched(published: Published) -> list[str]:
    """The files that the cache lacks, or holds with the wrong checksum."""

    def checksum(path: Path) -> str | None:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None

    pinned = published.checksums
    return [name for name in pinned if checksum(published.cache / name) != pinned[name]]


def require_fetched(published: Published) -> None:
    for name in unfetched(published)[:1]:
        path = published.cache / name
        problem = "is not the published file" if path.exists() else "is missing"
        raise InputError(
            f"{path} {problem}.\nRun `darkforest data fetch {published.name}`, "
            "or set `path` to a folder that holds the set."
        )


def fetch(published: Published, *, mirror: str | None = None) -> None:
    """Download what the cache lacks, from the pinned address or from MIRROR/NAME/."""
    import pooch

    address = f"{mirror.rstrip('/')}/{published.name}" if mirror else published.address
    for name in unfetched(published):
        try:
            pooch.retrieve(
                f"{address}/{name}",
                known_hash=f"sha256:{published.checksums[name]}",
                fname=name,
                path=published.cache,
                downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_S),
            )
        except (OSError, ValueError) as error:
            wanted = "".join(
                f"\n  {address}/{each}\n    as {published.cache / each}"
                for each in unfetched(published)
            )
            raise DarkforestError(
                f"Cannot fetch {published.name}: {_cause(error)}. "
                f"Download these files on another machine, and save{wanted}"
            ) from None


def _cause(error: OSError | ValueError) -> str:
    """The errors of requests are OSErrors too, and pooch's for a checksum is a ValueError."""
    if not isinstance(error, OSError):
        return "a download had the wrong checksum and was discarded"
    if error.filename:
        return f"cannot write {error.filename} (set DARKFOREST_DATA to another folder)"
    response = getattr(error, "response", None)
    return "no connection" if response is None else f"the server answered {response.status_code}"
