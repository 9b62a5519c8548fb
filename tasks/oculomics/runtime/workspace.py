"""The folder or S3 prefix that holds all state. Its layout is decided here and nowhere else."""

import os
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.runtime.digests import DigestMemo, digest_value
from oculomics.storage import Local, Location, locate

FORMAT = 1
WORKSPACE_VARIABLE = "OCULOMICS_WORKSPACE"
SCAN_CACHE_VARIABLE = "OCULOMICS_SCAN_CACHE"


class Workspace:
    """Places inside one workspace."""

    def __init__(self, root: Location | Path | str) -> None:
        self.root = locate(root)
        self.store = self.root / "store"
        self.runs = self.root / "runs"
        self.toolchains = self.root / "toolchains"
        self.listings = self.root / "listings"
        self.published = self.root / "published"
        self.landed = self.root / "landed"
        self.ledgers = self.root / "ledgers"
        self.owners = self.root / "owners"
        self.models = self.root / "models"
        self.scans = locate(os.environ.get(SCAN_CACHE_VARIABLE) or self.root / "scans")
        self.withdrawals = self.root / "withdrawals"
        self.restricted = self.root / "restricted"
        self.reports = self.root / "reports"
        self.real_data_marker = self.root / "holds-real-data"
        self.digests = DigestMemo(self.root / "digests")
        self.postgres = self.root.path / "postgres" if isinstance(self.root, Local) else None
        """The private database, which only a folder can hold."""

    @classmethod
    def from_environment(cls) -> "Workspace":
        """`OCULOMICS_WORKSPACE`, or `./workspace`. Nothing is created yet."""
        return cls(os.environ.get(WORKSPACE_VARIABLE) or "workspace")

    def folder(self, name: str) -> Path:
        """A place for the demo or the trial Airflow, neither of which can live on S3."""
        if not isinstance(self.root, Local):
            raise BadInputError(f"This command needs {WORKSPACE_VARIABLE} to be a folder.")
        return self.root.path / name

    def open(self) -> "Workspace":
        """Create the workspace, readable by its owner alone, or check an existing one's format."""
        if isinstance(self.root, Local):
            self.root.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (found := settle(self.root / "format", f"{FORMAT}\n").strip()) != str(FORMAT):
            raise BadInputError(
                f"{self.root} has format {found}, and this version reads format {FORMAT}. "
                "Upgrade oculomics."
            )
        return self

    def withdrawal_lists(self) -> list[Location]:
        """These apply to every release."""
        names = self.withdrawals.listing()
        return [self.withdrawals / name for name in names if not Path(name).name.startswith(".")]

    def withdrawal_state(self) -> str:
        """A short digest of those lists."""
        return digest_value([(file.read() or b"").hex() for file in self.withdrawal_lists()])[:12]

    def open_restricted(self) -> Location:
        """The place for what shows participants, closed to others even if the workspace is not."""
        if isinstance(self.restricted, Local):
            self.restricted.path.mkdir(mode=0o700, exist_ok=True)
        return self.restricted

    def keep_restricted(self, details: str) -> Location:
        """File text that may identify participants, and return where it is."""
        place = self.open_restricted() / f"{unique_name()}.txt"
        place.write(details.encode(errors="backslashreplace"))
        return place


def settle(file: Location, text: str) -> str:
    """Write a file unless it is there, and return what its first writer wrote."""
    while (found := file.read()) is None:
        with suppress(FileExistsError):
            file.write(text.encode(), overwrite=False)
    return found.decode()


def unique_name() -> str:
    """A name that sorts by time and that no other process will choose."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}-{secrets.token_hex(4)}"
