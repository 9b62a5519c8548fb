"""One S3 client for the process, with boto3's usual credentials and endpoint."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from oculomics.errors import SetupError

CONNECTIONS, TRIES = 64, 5
PART_BYTES = 16 * 2**20
CHECKSUM = {"ChecksumAlgorithm": "SHA256"}
"""The server checks each part of an upload against it."""
ABSENT = "NoSuchKey", "404", "InvalidRange"

T = TypeVar("T")
R = TypeVar("R")
_connecting = Lock()


def request(bucket: str, work: Callable[[Any], R], tries: int = TRIES) -> R:
    """Call `work` with the client. No error names a key, since that may name a participant."""
    from botocore import exceptions as errors

    try:
        with _connecting:
            client = connect()
        return work(client)
    except errors.ClientError as error:
        cause = error.response["Error"]["Code"]
        if cause in ABSENT:
            raise FileNotFoundError(f"An object in s3://{bucket} is absent.") from None
        if cause == "PreconditionFailed":
            raise FileExistsError(f"An object in s3://{bucket} is already there.") from None
        is_transient = cause == "ConditionalRequestConflict"
    except errors.BotoCoreError as error:
        cause = type(error).__name__
        # boto3 retries a request, but not an answer that breaks off or arrives damaged.
        is_transient = isinstance(
            error,
            errors.IncompleteReadError
            | errors.ResponseStreamingError
            | errors.ReadTimeoutError
            | errors.FlexibleChecksumError,
        )
    if is_transient and tries > 1:
        return request(bucket, work, tries - 1)
    raise SetupError(
        f"Cannot use s3://{bucket} ({cause}). Check that it can be reached, and that these "
        "credentials may list, read, write and delete in it."
    )


def at_once(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map`, with a thread for each connection. `work` must not call this again."""
    return list(_pool().map(work, items))


def transfers() -> Any:
    """How files are split into parts."""
    from boto3.s3.transfer import TransferConfig

    return TransferConfig(multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES)


@cache
def connect() -> Any:
    """The client. Failed requests are retried with back-off."""
    import boto3
    from botocore.config import Config

    retries = {"mode": "standard", "max_attempts": TRIES}
    return boto3.Session().client(
        "s3", config=Config(max_pool_connections=CONNECTIONS, retries=retries)
    )


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CONNECTIONS)
