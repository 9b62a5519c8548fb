"""Every assignment made in a cohort. Each batch of newcomers is one file."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from oculomics.release.manifest import read_release
from oculomics.runtime.artifacts import Table
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Source
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location

if TYPE_CHECKING:
    import pandas as pd

BATCH = r"\d+\.parquet"
EARLIER = "earlier"

Lineage = list[dict[str, bool]]
"""For each batch, every digest that it has had, and whether a trainee has left it since."""


class Ledger(Source):
    """Nobody in it moves. A batch is only rewritten to remove people who have withdrawn."""

    updated_by_step = True

    def folder(self) -> Location:
        """The cohort's folder."""
        return self.run.workspace.ledgers / read_release(self.run.release_file).cohort

    def batches(self) -> list[Location]:
        """Oldest first."""
        folder = self.folder()
        return [folder / name for name in folder.names() if re.fullmatch(BATCH, name)]

    def read(self) -> "list[pd.DataFrame]":
        """Each batch's `participant_id` and `fold`."""
        return [Table(batch.fetch()).read() for batch in self.batches()]

    def add(self, number: int, batch: "pd.DataFrame") -> None:
        """Write a batch, unless another run has just written one with its number."""
        with suppress(FileExistsError):
            (self.folder() / f"{number:06d}.parquet").write(_encoded(batch), overwrite=False)

    def contents(self) -> list[str]:
        """A digest of each batch's rows, however its file happens to be written."""
        return list(map(_digest, self.read()))

    def lineage(self) -> Lineage:
        """By which a model version knows its ledger after a withdrawal."""
        return [batch.attrs.get(EARLIER, {}) | {_digest(batch): False} for batch in self.read()]

    def fingerprint(self) -> object:
        """The content of every batch."""
        return self.run.workspace.digests.of_files(self.batches())

    def forget_withdrawn(self) -> None:
        """A run that began before a purge may have dealt them again."""
        from oculomics.studies.intake.withdrawn import withdrawn_people

        purge_ledgers(self.run.workspace, withdrawn_people(self.run.workspace))


def purge_ledgers(workspace: Workspace, people: Collection[str]) -> set[str]:
    """Remove people from every cohort's ledger, and return those who were in one."""
    from oculomics.cohort.folds import TEST

    found: set[str] = set()
    for name in (name for name in workspace.ledgers.names() if re.search(f"/{BATCH}$", name)):
        batch = Table((workspace.ledgers / name).fetch()).read()
        if (is_gone := batch["participant_id"].isin(people)).any():
            has_trainee = bool((batch["fold"][is_gone] != TEST).any())
            earlier = batch.attrs.get(EARLIER, {}) | {_digest(batch): False}
            kept = batch[~is_gone]
            kept.attrs = {
                EARLIER: {digest: lost or has_trainee for digest, lost in earlier.items()}
            }
            (workspace.ledgers / name).write(_encoded(kept))
            found |= set(batch["participant_id"][is_gone])
    return found


def _digest(batch: "pd.DataFrame") -> str:
    return digest_value(sorted(zip(batch["participant_id"], batch["fold"].tolist(), strict=True)))


def _encoded(batch: "pd.DataFrame") -> bytes:
    return batch.to_parquet(index=False, compression="zstd")
