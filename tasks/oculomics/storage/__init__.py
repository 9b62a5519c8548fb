"""Files and trees of files, in a folder or on S3, behind one interface."""

from collections.abc import Sequence
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.storage.local import Local
from oculomics.storage.location import Location, Stamp
from oculomics.storage.remote import Remote

__all__ = ["Local", "Location", "Remote", "Stamp", "locate", "stamps"]


def locate(place: str | Path | Location, start: Location | None = None) -> Location:
    """`s3://bucket/key`, or a path. A relative one begins at `start`, or the working folder."""
    if isinstance(place, Location):
        return place
    scheme, is_url, rest = str(place).partition("://")
    if not is_url:
        path = Path(place).expanduser()
        return start / str(path) if start and not path.is_absolute() else Local(path.absolute())
    bucket, _, key = rest.partition("/")
    if scheme != "s3" or not bucket:
        raise BadInputError(f"{place} is not supported. Give a path, or s3://bucket/prefix.")
    return Remote(bucket, "") / key


def stamps(files: Sequence[Location]) -> list[Stamp | None]:
    """Each file's stamp, or None if it is absent. Many files cost few requests."""
    remote = Remote.stamps([file for file in files if isinstance(file, Remote)])
    return [remote.get(file) if isinstance(file, Remote) else file.stamp() for file in files]
