"""`withdraw`: add a list, and purge everyone on the workspace's lists."""

import time

from oculomics.errors import BadInputError
from oculomics.runtime.receipts import Receipt, Receipts
from oculomics.runtime.workspace import Workspace
from oculomics.storage import locate
from oculomics.studies.intake.withdrawn import add_list
from oculomics.studies.withdrawal import purge

NODE = "withdraw"


def withdraw(file: str | None, run_id: str) -> None:
    """A scheduler gives `run_id`, and is left a receipt."""
    workspace, started = Workspace.from_environment(), time.monotonic()
    if not workspace.root.exists():
        raise BadInputError(f"{workspace.root} does not exist. Set OCULOMICS_WORKSPACE to yours.")
    receipts = Receipts(workspace.open(), run_id)
    with receipts.noting_failure(NODE):
        if file:
            print(f"The list names {add_list(workspace, locate(file)):,} new people.", flush=True)
        elif not workspace.withdrawal_lists():
            raise BadInputError("Nobody has withdrawn. Name a file that lists them.")
        print(*purge(workspace), "Run each study again to publish results without them.", sep="\n")
    seconds = time.monotonic() - started
    receipts.record(
        NODE, Receipt(step=NODE, key="", outputs={}, image="", size="", seconds=seconds)
    )
