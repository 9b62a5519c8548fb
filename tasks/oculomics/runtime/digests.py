"""Content digests of values and files."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path


def digest_value(value: object) -> str:
    """SHA-256 of a JSON value. The order of keys counts, as it can to a step."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def digest_file(path: Path) -> str:
    """SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DigestMemo:
    """Remembers files' digests by size and times, so that terabytes are read only once.

    Paths are stored hashed, because an image's file name identifies a participant.
    """

    def __init__(self, database: Path) -> None:
        self._database = database

    def of_files(self, paths: Sequence[Path]) -> list[str]:
        """The digest of each file, in order."""
        stamps = [_stamp(path) for path in paths]
        with closing(sqlite3.connect(self._database, timeout=600)) as memo, memo:
            memo.execute("PRAGMA synchronous = NORMAL")
            memo.execute("CREATE TABLE IF NOT EXISTS digests (stamp TEXT PRIMARY KEY, digest TEXT)")
            known = dict(
                memo.execute(
                    "SELECT * FROM digests WHERE stamp IN (SELECT value FROM json_each(?))",
                    [json.dumps(stamps)],
                )
            )
            new = {s: path for s, path in zip(stamps, paths, strict=True) if s not in known}
            with ThreadPoolExecutor() as pool:
                fresh = dict(zip(new, pool.map(digest_file, new.values()), strict=True))
            memo.executemany("INSERT OR IGNORE INTO digests VALUES (?, ?)", fresh.items())
        known |= fresh
        return [known[stamp] for stamp in stamps]

    def of_tree(self, root: Path) -> str:
        """One digest for a file, or for the names and content of everything under a folder."""
        paths = files_under(root)
        names = [path.relative_to(root).as_posix() for path in paths]
        return digest_value([names, self.of_files(paths)])


def files_under(root: Path) -> list[Path]:
    """The file itself, or a folder's files in a fixed order."""
    return [root] if root.is_file() else sorted(path for path in root.rglob("*") if path.is_file())


def _stamp(path: Path) -> str:
    status = path.stat()
    # The change time catches a rewrite by a tool that restores the modification time.
    return digest_value(
        [str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    )
