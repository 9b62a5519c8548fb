"""What can be done with a file or a tree, wherever it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Self

Part = tuple[str, int, memoryview]
"""A file's name, an offset in it, and the bytes to fill from there."""


class Stamp(NamedTuple):
    """What is known of a file without reading it."""

    size: int
    modified: float
    version: str
    """Two stamps with the same version are of the same content."""


class Location(ABC):
    """A name for a file or a tree, neither of which need exist."""

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @property
    @abstractmethod
    def parent(self) -> Self:
        """The folder that this is in."""

    @abstractmethod
    def stamp(self) -> Stamp | None:
        """The file's stamp, or None if no file is here."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether a file or a folder is here."""

    @abstractmethod
    def listing(self) -> dict[str, Stamp]:
        """Every file below, by relative name, in a fixed order. A file lists itself as `.`."""

    def names(self) -> list[str]:
        """The same names, and those of any broken links."""
        return list(self.listing())

    @abstractmethod
    def folders(self) -> list[str]:
        """The names of the folders directly below."""

    @abstractmethod
    def read(self) -> bytes | None:
        """The file's content, or None if it is absent."""

    @abstractmethod
    def read_parts(self, parts: Sequence[Part]) -> list[int]:
        """Fill each part as far as its file goes. Return the files' sizes, or -1 if absent."""

    @abstractmethod
    def digest(self, stamp: Stamp) -> str:
        """SHA-256 of the file's bytes."""

    @abstractmethod
    def write(self, content: bytes, *, overwrite: bool = True) -> None:
        """Nobody sees the file until it is whole.

        Without `overwrite`, the first of racing writers wins and the rest get FileExistsError.
        """

    @abstractmethod
    def fetch(self) -> Path:
        """The file or tree on this machine. A copy lasts until `remote.drop_copies`."""

    @abstractmethod
    def borrow(self) -> AbstractContextManager[Path]:
        """The file on this machine, for one block."""

    @abstractmethod
    def put(self, path: Path) -> None:
        """Store a file or tree of this machine here, durably."""

    @abstractmethod
    def remove(self) -> None:
        """Delete the file or tree, if there is one."""

    @abstractmethod
    def expunge(self) -> None:
        """Delete what a tree still holds of files that were removed, replaced or never finished."""


def by_name(name: str) -> list[str]:
    """The order of every listing."""
    return name.split("/")
