"""Removing every stored result that could hold someone who has since withdrawn."""

from oculomics.runtime.artifacts import Role
from oculomics.runtime.store import MANIFEST, PROGRESS, Store
from oculomics.runtime.workspace import Workspace


def purge_store(workspace: Workspace) -> int:
    """Remove what was written about people under earlier lists, and return how many results.

    Many outputs are arrays without ids, so none is searched: an attempt's name says which lists it
    was made under. Results that are only models or aggregates stay, as do training's checkpoints.
    """
    store, lists, removed = Store(workspace), workspace.withdrawal_state(), 0
    for key in workspace.store.folders():
        place = workspace.store / key
        stale = {name for name in place.folders() if name != PROGRESS and not name.endswith(lists)}
        outputs = manifest.outputs.values() if (manifest := store.manifest(key)) else ()
        committed = {stored.attempt for stored in outputs}
        if committed & stale and any(stored.role is Role.PARTICIPANT for stored in outputs):
            (place / MANIFEST).remove()
            removed += 1
        else:
            stale -= committed
        for name in stale:
            (place / name).remove()
    return removed
