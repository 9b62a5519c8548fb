"""Named files in a folder or under an S3 prefix, read in parts."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from oculomics.errors import BadInputError, SetupError
from oculomics.files import written_aside

CONNECTIONS, TRIES = 64, 5

Part = tuple[str, int, memoryview]
"""A file's name, an offset in it, and the bytes to fill from there."""


@dataclass(frozen=True)
class Directory:
    """On this machine, or mounted."""

    root: Path

    def read(self, parts: Sequence[Part]) -> list[int]:
        """Fill each part as far as its file goes. Return the files' sizes, or -1 if absent."""
        sizes = []
        for name, offset, out in parts:
            try:
                descriptor = os.open(f"{self.root}/{name}", os.O_RDONLY)
            except FileNotFoundError:
                sizes.append(-1)
                continue
            try:
                os.preadv(descriptor, [out], offset)
                sizes.append(os.fstat(descriptor).st_size)
            finally:
                os.close(descriptor)
        return sizes

    def write(self, name: str, content: bytes) -> None:
        """Nobody sees the file until it is whole."""
        with written_aside(self.root / name) as aside:
            aside.write_bytes(content)

    def count(self) -> int:
        """How many whole files there are."""
        return sum(name[0] != "." for _, _, names in os.walk(self.root) for name in names)


@dataclass(frozen=True)
class Bucket:
    """The same on S3, with boto3's usual credentials and endpoint. A part is one request."""

    name: str
    prefix: str

    def read(self, parts: Sequence[Part]) -> list[int]:
        """As for a directory, but all at once."""
        with self._client() as client:
            return list(_pool().map(lambda part: self._fill(client, *part), parts))

    def write(self, name: str, content: bytes) -> None:
        """One request."""
        with self._client() as client:
            client.put_object(Bucket=self.name, Key=self.prefix + name, Body=content)

    def count(self) -> int:
        """One request for each thousand."""
        with self._client() as client:
            lister = client.get_paginator("list_objects_v2")
            return sum(p["KeyCount"] for p in lister.paginate(Bucket=self.name, Prefix=self.prefix))

    def _fill(
        self, client: Any, name: str, offset: int, out: memoryview, tries: int = TRIES
    ) -> int:
        from botocore.exceptions import BotoCoreError

        wanted = f"bytes={offset}-{offset + out.nbytes - 1}"
        try:
            got = client.get_object(Bucket=self.name, Key=self.prefix + name, Range=wanted)
        except client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in ("NoSuchKey", "InvalidRange"):
                return -1
            raise
        try:
            content = got["Body"].read()
        except BotoCoreError:  # boto3 retries a request, but not an answer that breaks off.
            if tries == 1:
                raise
            return self._fill(client, name, offset, out, tries - 1)
        out.cast("B")[: len(content)] = content
        return int(got["ContentRange"].rpartition("/")[2])

    @contextmanager
    def _client(self) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield _connect()
        except (BotoCoreError, ClientError) as error:
            cause = error.response["Error"]["Code"] if isinstance(error, ClientError) else None
            raise SetupError(
                f"Cannot use s3://{self.name} ({cause or type(error).__name__}). Check that it "
                "can be reached, and that these credentials may list, read and write it."
            ) from None


Storage = Directory | Bucket


def open_storage(location: str) -> Storage:
    """A folder's path, or `s3://bucket/prefix`."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return Directory(Path(location).expanduser().absolute())
    if scheme != "s3":
        raise BadInputError(f"{scheme}:// is not supported. Give a folder, or s3://bucket/prefix.")
    name, *folders = filter(None, rest.split("/"))
    return Bucket(name, "".join(f"{folder}/" for folder in folders))


@cache
def _connect() -> Any:
    import boto3
    from botocore.config import Config

    retries = {"mode": "standard", "max_attempts": TRIES}
    return boto3.Session().client(
        "s3", config=Config(max_pool_connections=CONNECTIONS, retries=retries)
    )


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CONNECTIONS)
