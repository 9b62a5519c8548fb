"""Purging everyone on the workspace's lists. Each stage can be repeated, so a rerun resumes."""

import os

from oculomics.runtime.purge import purge_store
from oculomics.runtime.workspace import Workspace
from oculomics.studies.intake.ledger import purge_ledgers
from oculomics.studies.intake.owners import note_stored_owners, purge_scans
from oculomics.studies.intake.withdrawn import withdrawn_people
from oculomics.warehouse.database import URL_VARIABLE, connect, connect_migrated
from oculomics.warehouse.purge import finish_purge, purge_rows
from oculomics.warehouse.server import clear_log


def purge(workspace: Workspace) -> list[str]:
    """Return an account of what went, in counts alone."""
    people, lists = withdrawn_people(workspace), workspace.withdrawal_state()
    is_private = not os.environ.get(URL_VARIABLE)
    with connect_migrated(workspace.postgres) as connection:
        rows = purge_rows(connection, people, lists, is_private=is_private)
    if is_private and workspace.postgres:
        clear_log(workspace.postgres)
    known = purge_ledgers(workspace, people)
    note_stored_owners(workspace)
    scans, results = purge_scans(workspace, people), purge_store(workspace)
    shown = workspace.restricted, workspace.listings
    for place in shown:
        place.remove()
    for place in *shown, workspace.store, workspace.scans, workspace.ledgers, workspace.owners:
        place.expunge()
    with connect(workspace.postgres) as connection:
        finish_purge(connection, lists)
    return [
        f"{len(people):,} people have withdrawn, of whom {len(known):,} were still in a ledger.",
        f"Removed {rows:,} rows from Postgres, {scans:,} decoded scans and {results:,} results.",
    ]
