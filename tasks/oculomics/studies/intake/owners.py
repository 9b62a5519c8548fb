"""Whose each decoded scan is. The cache names them by digest, so a purge needs this."""

from collections.abc import Collection

import pandas as pd

from oculomics.imaging.cache import file_name
from oculomics.runtime.artifacts import Table
from oculomics.runtime.digests import digest_value
from oculomics.runtime.store import Store
from oculomics.runtime.workspace import Workspace
from oculomics.storage import stamps

COLUMNS = ["participant_id", "digest"]


def note_owners(workspace: Workspace, scans: pd.DataFrame) -> None:
    """Do this before any of them is decoded."""
    rows = scans[COLUMNS].drop_duplicates().sort_values(COLUMNS)
    file = workspace.owners / f"{digest_value(rows.to_numpy().tolist())}.parquet"
    if len(rows) and not file.stamp():
        file.write(rows.to_parquet(index=False))


def note_stored_owners(workspace: Workspace) -> None:
    """A workspace may hold scans from before owners were noted. Its tables of scans name them."""
    store = Store(workspace)
    for manifest in filter(None, map(store.manifest, workspace.store.folders())):
        if manifest.step == "validate_release" and store.result(manifest.key):
            note_owners(workspace, Table(store.path(manifest.outputs["scans"])).read())


def purge_scans(workspace: Workspace, people: Collection[str]) -> int:
    """Remove these people's scans under every recipe, with their logits, and count the scans.

    Their digests stay, with no owner, so that a step that was still decoding can remove them again.
    """
    digests: set[str] = set()
    for name in workspace.owners.names():
        rows = Table((workspace.owners / name).fetch()).read()
        if (is_gone := rows["participant_id"].isin(people)).any():
            rows["participant_id"] = rows["participant_id"].mask(is_gone)
            (workspace.owners / name).write(rows.sort_values(COLUMNS).to_parquet(index=False))
        digests |= set(rows["digest"][rows["participant_id"].isna()])
    files = [workspace.scans / r / file_name(d) for r in workspace.scans.folders() for d in digests]
    present = [file for file, stamp in zip(files, stamps(files), strict=True) if stamp]
    for file in present:
        file.remove()
    return len({str(file).rpartition("/")[2] for file in present})
