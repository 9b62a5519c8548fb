"""The folder that holds all state. Its layout is decided here and nowhere else."""

import os
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.files import written_aside
from oculomics.runtime.digests import DigestMemo

FORMAT = 1


class Workspace:
    """Paths inside one workspace."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.store = self.root / "store"
        self.runs = self.root / "runs"
        self.ledgers = self.root / "ledgers"
        self.scans = os.environ.get("OCULOMICS_SCAN_CACHE") or str(self.root / "scans")
        """A folder, or an S3 prefix."""
        self.withdrawals = self.root / "withdrawals"
        self.restricted = self.root / "restricted"
        self.reports = self.root / "reports"
        self.postgres = self.root / "postgres"
        self.demo = self.root / "demo"
        self.airflow = self.root / "airflow"
        self.real_data_marker = self.root / "holds-real-data"
        self.digests = DigestMemo(self.root / "digests.sqlite")

    @classmethod
    def from_environment(cls) -> "Workspace":
        """`OCULOMICS_WORKSPACE`, or `./workspace`. Nothing is created yet."""
        location = os.environ.get("OCULOMICS_WORKSPACE") or "workspace"
        if "://" in location:
            raise BadInputError("OCULOMICS_WORKSPACE must be a folder; mount a bucket to use one.")
        return cls(Path(location).expanduser())

    def open(self) -> "Workspace":
        """Create the workspace, readable by its owner alone, or check an existing one's format."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        marker = self.root / "format"
        if not marker.exists():
            with suppress(FileExistsError), written_aside(marker, overwrite=False) as aside:
                aside.write_text(f"{FORMAT}\n")
        if (found := marker.read_text().strip()) != str(FORMAT):
            raise BadInputError(
                f"{self.root} has format {found}, and this version reads format {FORMAT}. "
                "Upgrade oculomics."
            )
        return self

    def keep_restricted(self, details: str) -> Path:
        """File text that may identify participants, and return where it is."""
        self.restricted.mkdir(mode=0o700, exist_ok=True)
        path = self.restricted / f"{unique_name()}.txt"
        path.write_text(details, encoding="utf-8")
        return path


def unique_name() -> str:
    """A name that sorts by time and that no other process will choose."""
    return f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S}-{secrets.token_hex(4)}"
