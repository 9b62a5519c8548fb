"""Content digests of values and files."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from oculomics.errors import RunError
from oculomics.storage import Location, Stamp, locate, stamps
from oculomics.storage.local import digest_file

THREADS = 16
FILES_AT_A_TIME = 10_000
"""No more work than this is lost if a step is stopped."""

T = TypeVar("T")
R = TypeVar("R")

log = logging.getLogger(__name__)


class TooMuchToReadError(Exception):
    """Finding some digests would take more reading than this process is allowed."""


def digest_value(value: object) -> str:
    """SHA-256 of a JSON value. The order of keys counts, as it can to a step."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


@dataclass(frozen=True)
class DigestMemo:
    """Remembers files' digests by size and times, or ETag, so that terabytes are read only once.

    It is 256 small files, which need no lock: an entry that a racing writer drops is only found
    again. Paths are stored hashed, because an image's file name identifies a participant.
    """

    folder: Location
    max_bytes: float = float("inf")

    def of_files(self, files: Sequence[Location | Path]) -> list[str]:
        """The digest of each file, in order."""
        if None in (digests := self.of_present(files)):
            raise RunError("A file that this step reads has gone. Restore it, and run again.")
        return list(filter(None, digests))

    def of_present(self, files: Sequence[Location | Path]) -> list[str | None]:
        """The same, with None for a file that is absent."""
        places = list(map(locate, files))
        found = stamps(places)
        digests = iter(self._of([(p, s) for p, s in zip(places, found, strict=True) if s]))
        return [next(digests) if stamp else None for stamp in found]

    def of_tree(self, root: Location, copy: Path | None = None) -> str:
        """One digest for a file, or for the names and content of everything under a folder.

        With `copy`, the content is read from there, whatever was remembered.
        """
        listing = root.listing()
        if not copy:
            digests = self._of([(root / name, stamp) for name, stamp in listing.items()])
        else:
            digests = _each(lambda name: digest_file(copy / name), list(listing))
            self._remember(dict(zip(map(_entry, listing.values()), digests, strict=True)))
        return digest_value([list(listing), digests])

    def _of(self, files: Sequence[tuple[Location, Stamp]]) -> list[str]:
        entries = [_entry(stamp) for _, stamp in files]
        shards = _each(self._shard, list({entry[:2] for entry in entries}))
        known = {entry: digest for shard in shards for entry, digest in shard.items()}
        new = {e: file for e, file in zip(entries, files, strict=True) if e not in known}
        if sum(stamp.size for _, stamp in new.values()) > self.max_bytes:
            raise TooMuchToReadError
        pending = list(new)
        for first in range(0, len(pending), FILES_AT_A_TIME):
            if first:
                log.info("Took the digests of %d of %d files", first, len(pending))
            known |= self._learn({e: new[e] for e in pending[first : first + FILES_AT_A_TIME]})
        return [known[entry] for entry in entries]

    def _learn(self, new: Mapping[str, tuple[Location, Stamp]]) -> dict[str, str]:
        fresh = dict(zip(new, _each(lambda f: f[0].digest(f[1]), list(new.values())), strict=True))
        # A file that changed while it was read must not be remembered under its old stamp.
        after = _each(lambda f: f[0].stamp(), list(new.values()))
        steady = {e for e, stamp in zip(new, after, strict=True) if stamp and _entry(stamp) == e}
        self._remember({entry: fresh[entry] for entry in steady})
        return fresh

    def _shard(self, name: str) -> dict[str, str]:
        with suppress(ValueError):
            return dict(json.loads((self.folder / name).read() or b"{}"))
        return {}

    def _remember(self, digests: Mapping[str, str]) -> None:
        shards: dict[str, dict[str, str]] = {}
        for entry, digest in digests.items():
            shards.setdefault(entry[:2], {})[entry] = digest

        def extend(name: str) -> None:
            if not shards[name].items() <= (known := self._shard(name)).items():
                (self.folder / name).write(json.dumps(known | shards[name]).encode())

        _each(extend, list(shards))


def _entry(stamp: Stamp) -> str:
    return digest_value(stamp.version)[:32]


def _each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))
