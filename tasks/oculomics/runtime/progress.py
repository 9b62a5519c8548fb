"""A step's progress folder, kept where the next attempt will find it on any machine."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from oculomics.errors import SetupError
from oculomics.storage import Local, Location

SECONDS_BETWEEN_COPIES = 2

log = logging.getLogger(__name__)


@contextmanager
def kept_at(place: Location) -> Iterator[Path]:
    """Yield a folder with what earlier attempts left. Its new files are copied as they appear."""
    (folder := place.fetch()).mkdir(parents=True, exist_ok=True)
    if isinstance(place, Local):
        yield folder
        return
    copied, ended = Local(folder).listing(), Event()

    def copy() -> None:
        for name, stamp in Local(folder).listing().items():
            if copied.get(name) != stamp and not name.startswith("."):
                try:
                    (place / name).put(folder / name)
                    copied[name] = stamp
                except (SetupError, FileNotFoundError) as error:
                    log.warning("Progress was not saved, and will be tried again: %s", error)

    def keep_copying() -> None:
        while not ended.wait(SECONDS_BETWEEN_COPIES):
            copy()

    (copier := Thread(target=keep_copying, daemon=True)).start()
    try:
        yield folder
    finally:
        ended.set()
        copier.join()
        copy()
