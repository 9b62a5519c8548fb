"""Files on this machine, or on a volume that it has mounted."""

import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oculomics.files import PARTIAL, flush, written_aside
from oculomics.storage.location import Location, Part, Stamp, by_name

ABSENT = FileNotFoundError, NotADirectoryError


@dataclass(frozen=True)
class Local(Location):
    """An absolute path."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.path / name)

    @property
    def parent(self) -> Self:
        """Without following links."""
        return type(self)(self.path.parent)

    def stamp(self) -> Stamp | None:
        """The change time catches a rewrite by a tool that restores the modification time."""
        try:
            status = self.path.stat()
        except (*ABSENT, ValueError):
            return None
        version = f"{self.path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        is_file = stat.S_ISREG(status.st_mode)
        return Stamp(status.st_size, status.st_mtime, version) if is_file else None

    def exists(self) -> bool:
        """An empty folder counts."""
        return self.path.exists()

    def listing(self) -> dict[str, Stamp]:
        """Links are followed."""
        return {name: stamp for name in self.names() if (stamp := (self / name).stamp())}

    def names(self) -> list[str]:
        """Without the files that are still being written."""
        if self.path.is_file():
            return ["."]
        start = len(str(self.path)) + 1
        walked = os.walk(self.path, followlinks=True)
        found = [f"{folder}/{name}"[start:] for folder, _, names in walked for name in names]
        return sorted((name for name in found if not name.endswith(PARTIAL)), key=by_name)

    def folders(self) -> list[str]:
        """Links are followed."""
        return sorted(next(os.walk(self.path), (None, [], None))[1])

    def read(self) -> bytes | None:
        """A folder counts as no file."""
        try:
            return self.path.read_bytes()
        except (*ABSENT, IsADirectoryError):
            return None

    def read_parts(self, parts: Sequence[Part]) -> list[int]:
        """One after another."""
        sizes = []
        for name, offset, out in parts:
            try:
                descriptor = os.open(f"{self.path}/{name}", os.O_RDONLY)
            except FileNotFoundError:
                sizes.append(-1)
                continue
            try:
                os.preadv(descriptor, [out], offset)
                sizes.append(os.fstat(descriptor).st_size)
            finally:
                os.close(descriptor)
        return sizes

    def digest(self, stamp: Stamp) -> str:
        """The stamp is not needed."""
        return digest_file(self.path)

    def write(self, content: bytes, *, overwrite: bool = True) -> None:
        """Aside, and then renamed or linked into place."""
        with written_aside(self.path, overwrite=overwrite) as aside:
            aside.write_bytes(content)

    def fetch(self) -> Path:
        """Nothing is copied."""
        return self.path

    def borrow(self) -> AbstractContextManager[Path]:
        """Nothing is copied."""
        return nullcontext(self.path)

    def put(self, path: Path) -> None:
        """What is already in place is only flushed."""
        for name in Local(path).names():
            if path == self.path:
                flush(path / name)
                continue
            with written_aside(self.path / name) as aside:
                shutil.copyfile(path / name, aside)

    def remove(self) -> None:
        """Another process may be removing it too."""
        if self.path.is_dir():
            shutil.rmtree(self.path, ignore_errors=True)
        else:
            self.path.unlink(missing_ok=True)

    def expunge(self) -> None:
        """What a killed writer left aside."""
        for path in self.path.rglob(f".*{PARTIAL}"):
            path.unlink(missing_ok=True)


def digest_file(path: Path) -> str:
    """SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
