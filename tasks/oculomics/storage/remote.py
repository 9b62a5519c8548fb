"""Objects on S3, and the copies of them that a step works on."""

import hashlib
import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from oculomics.storage.connection import CHECKSUM, CONNECTIONS, at_once, request, transfers
from oculomics.storage.local import Local, digest_file
from oculomics.storage.location import Location, Part, Stamp, by_name

FILES_AT_ONCE = 6
"""Each is moved in up to ten parts at once."""
STREAMED_BYTES = 2**28
DELETED_AT_ONCE = 1000
UNIQUE_ETAG = re.compile(r'"[0-9a-f]{32}(-\d+)?"')
"""S3's own, which a copy keeps. Another server's may only tell one object's versions apart."""


@dataclass(frozen=True)
class Remote(Location):
    """A key, or the prefix that is that key and a slash."""

    bucket: str
    key: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.bucket, posixpath.normpath(f"/{self.key}/{name}").lstrip("/"))

    @property
    def parent(self) -> Self:
        """The bucket is its own."""
        return self / ".."

    def stamp(self) -> Stamp | None:
        """One request."""
        with suppress(FileNotFoundError):
            found = self.key and request(self.bucket, lambda s3: s3.head_object(**self._address))
            if found:
                return self._stamp(found, self.key, found["ContentLength"])
        return None

    @classmethod
    def stamps(cls, files: Sequence[Self]) -> dict[Self, Stamp | None]:
        """A few are asked for singly, and many are found by listing the folder that they share."""
        if len(files) <= CONNECTIONS or len({file.bucket for file in files}) > 1:
            return dict(zip(files, at_once(cls.stamp, files), strict=True))
        root = cls(files[0].bucket, posixpath.commonpath([file.parent.key for file in files]))
        return {root / name: stamp for name, stamp in root.listing().items()}

    def exists(self) -> bool:
        """A folder exists if anything is in it."""
        return bool(self.stamp() or next(self._pages(MaxKeys=1)).get("Contents"))

    def listing(self) -> dict[str, Stamp]:
        """One request for each thousand."""
        found = {
            each["Key"][len(self._prefix) :]: self._stamp(each, each["Key"], each["Size"])
            for page in self._pages()
            for each in page.get("Contents", ())
            if not each["Key"].endswith("/")  # What a console makes for a new folder.
        }
        if not found and (stamp := self.stamp()):
            return {".": stamp}
        return {name: found[name] for name in sorted(found, key=by_name)}

    def folders(self) -> list[str]:
        """Without listing what is in them."""
        below = (each for p in self._pages(Delimiter="/") for each in p.get("CommonPrefixes", ()))
        return sorted(filter(None, (each["Prefix"][len(self._prefix) : -1] for each in below)))

    def read(self) -> bytes | None:
        """Checked against the object's checksum, if it has one."""
        with suppress(FileNotFoundError):
            if self.key:
                return request(
                    self.bucket, lambda s3: bytes(s3.get_object(**self._address)["Body"].read())
                )
        return None

    def read_parts(self, parts: Sequence[Part]) -> list[int]:
        """All at once, with one request for each."""
        return at_once(lambda part: (self / part[0])._fill(*part[1:]), parts)

    def digest(self, stamp: Stamp) -> str:
        """A large file is fetched in parts, and kept for the step that is about to read it."""

        def streamed(s3: Any) -> str:
            total = hashlib.sha256()
            for chunk in s3.get_object(**self._address)["Body"].iter_chunks(2**20):
                total.update(chunk)
            return total.hexdigest()

        is_large = stamp.size > STREAMED_BYTES
        return digest_file(self.fetch()) if is_large else request(self.bucket, streamed)

    def write(self, content: bytes, *, overwrite: bool = True) -> None:
        """One request."""
        options = self._address | CHECKSUM | ({} if overwrite else {"IfNoneMatch": "*"})
        request(self.bucket, lambda s3: s3.put_object(Body=content, **options))

    def fetch(self) -> Path:
        """The copy's path depends on the objects' versions, so it is never a stale one."""
        listing = {name: s for name, s in self.listing().items() if ".." not in by_name(name)}
        folder = hashlib.sha256(repr((self, listing)).encode()).hexdigest()[:24]
        copy = Path(_copies().name, folder, posixpath.basename(self.key) or self.bucket)
        copy.parent.mkdir(exist_ok=True)
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            list(pool.map(lambda name: (self / name)._download(copy / name), listing))
        return copy

    @contextmanager
    def borrow(self) -> Iterator[Path]:
        """The copy has the same name, from which its format may be told."""
        with TemporaryDirectory() as folder:
            self._download(copy := Path(folder, posixpath.basename(self.key)))
            yield copy

    def put(self, path: Path) -> None:
        """A large file goes in parts, each with its checksum."""
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
            list(pool.map(lambda name: (self / name)._upload(path / name), Local(path).names()))

    def remove(self) -> None:
        """A versioned bucket keeps the old versions."""
        self._delete([{"Key": (self / name).key} for name in self.listing()])

    def expunge(self) -> None:
        """Old versions, and the parts of uploads that never ended."""

        def every(s3: Any, operation: str, *kinds: str) -> list[dict[str, Any]]:
            pages = s3.get_paginator(operation).paginate(Bucket=self.bucket, Prefix=self._prefix)
            return [each for page in pages for kind in kinds for each in page.get(kind, ())]

        def abort_uploads(s3: Any) -> None:
            for each in every(s3, "list_multipart_uploads", "Uploads"):
                s3.abort_multipart_upload(
                    Bucket=self.bucket, Key=each["Key"], UploadId=each["UploadId"]
                )

        request(self.bucket, abort_uploads)
        versions = request(self.bucket, lambda s3: every(s3, "list_object_versions", "Versions"))
        self._delete(
            [{n: v[n] for n in ("Key", "VersionId")} for v in versions if not v["IsLatest"]]
        )

    @property
    def _address(self) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.key}

    @property
    def _prefix(self) -> str:
        return self.key and f"{self.key}/"

    def _pages(self, **options: object) -> Iterator[dict[str, Any]]:
        options |= {"Bucket": self.bucket, "Prefix": self._prefix}
        while True:
            yield (page := request(self.bucket, lambda s3: s3.list_objects_v2(**options)))
            if not page["IsTruncated"]:
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _stamp(self, found: dict[str, Any], key: str, size: int) -> Stamp:
        place = "" if UNIQUE_ETAG.fullmatch(found["ETag"]) else f"{self.bucket}/{key}"
        return Stamp(size, found["LastModified"].timestamp(), f"{found['ETag']} {size} {place}")

    def _fill(self, offset: int, out: memoryview) -> int:
        def fill(s3: Any) -> int:
            got = s3.get_object(**self._address, Range=f"bytes={offset}-{offset + out.nbytes - 1}")
            content = got["Body"].read()
            out.cast("B")[: len(content)] = content
            return int(got["ContentRange"].rpartition("/")[2])

        try:
            return request(self.bucket, fill)
        except FileNotFoundError:
            return -1

    def _download(self, path: Path) -> None:
        if not path.exists():  # boto3 writes aside, so a file that is there is whole.
            path.parent.mkdir(parents=True, exist_ok=True)
            options = {"Filename": str(path), "Config": transfers()}
            request(self.bucket, lambda s3: s3.download_file(**self._address, **options))

    def _upload(self, path: Path) -> None:
        # From one open file: by name, a checkpoint that is replaced midway would arrive mixed.
        with path.open("rb") as file:
            options = {"ExtraArgs": dict(CHECKSUM), "Config": transfers()}
            request(self.bucket, lambda s3: s3.upload_fileobj(file, **self._address, **options), 1)

    def _delete(self, keys: list[dict[str, str]]) -> None:
        from botocore.exceptions import ClientError

        def delete(some: list[dict[str, str]], s3: Any) -> None:
            answer = s3.delete_objects(Bucket=self.bucket, Delete={"Objects": some, "Quiet": True})
            if refusals := answer.get("Errors"):
                raise ClientError({"Error": refusals[0]}, "DeleteObjects")

        for first in range(0, len(keys), DELETED_AT_ONCE):
            request(self.bucket, partial(delete, keys[first : first + DELETED_AT_ONCE]))


def drop_copies() -> None:
    """Free the disk of everything that has been fetched."""
    if _copies.cache_info().currsize:
        for folder in Path(_copies().name).iterdir():
            shutil.rmtree(folder)


@cache
def _copies() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="oculomics-")
