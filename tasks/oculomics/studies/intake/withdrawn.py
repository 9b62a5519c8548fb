"""The workspace's lists of people who have withdrawn. Lists are only ever added."""

from oculomics.errors import BadInputError
from oculomics.release.reader import read_id_list
from oculomics.runtime.workspace import Workspace, unique_name
from oculomics.storage import Location


def withdrawn_people(workspace: Workspace) -> set[str]:
    """Everyone on any of them."""
    return {each for file in workspace.withdrawal_lists() for each in read_id_list(file.fetch())}


def add_list(workspace: Workspace, file: Location) -> int:
    """Add a user's list, and return how many of its people are new."""
    if not file.stamp():
        raise BadInputError(f"{file} is not a file.")
    if not (listed := read_id_list(file.fetch())):
        raise BadInputError(f"{file} lists nobody. Put one id on each line.")
    if new := listed - withdrawn_people(workspace):
        import pandas as pd

        table = pd.DataFrame({"participant_id": sorted(new)})
        (workspace.withdrawals / f"{unique_name()}.parquet").write(table.to_parquet(index=False))
    return len(new)
