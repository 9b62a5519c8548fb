import os
import time

import pytest

from oculomics.runtime.artifacts import Out, Record
from oculomics.runtime.execute import execute
from oculomics.runtime.housekeeping import tidy
from oculomics.runtime.plan import Plan
from oculomics.runtime.receipts import About
from oculomics.runtime.step import Run, step
from oculomics.runtime.workspace import Workspace, unique_name
from oculomics.storage import Local


@step(image="analysis")
def publish_results(value: Out[Record], *, of: str):
    value.write(of)


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace").open()


def publish(workspace, study, release, of=None):
    run = Run(unique_name(), workspace, workspace.folder("none"), Local(workspace.folder("none")))
    run.receipts.describe(About(study=study, release_id=release))
    return execute(Plan().add(publish_results, of=of or release), run)


def pass_days(workspace, days):
    for name, stamp in workspace.root.listing().items():
        os.utime(workspace.folder(name), (time.time(), stamp.modified - days * 86_400))


def values(workspace):
    names = (name for name in workspace.store.names() if name.endswith("value.json"))
    return sorted(Record((workspace.store / name).fetch()).read() for name in names)


def test_each_studys_last_releases_and_all_recent_work_are_kept(workspace):
    for arguments in ("rare", "r"), ("a", "1"), ("a", "2"), ("a", "3", "replaced"), ("a", "3"):
        publish(workspace, *arguments)
        pass_days(workspace, 40)
    assert publish(workspace, "b", "1").cached
    everything = workspace.root.names()

    preview = tidy(workspace, 1, 30, dry_run=True)
    assert workspace.root.names() == everything

    assert tidy(workspace, 1, 30, dry_run=False) == preview.replace("Would remove", "Removed")
    assert values(workspace) == ["1", "3", "r"]
    assert publish(workspace, "a", "3").cached


def test_only_old_attempts_and_error_details_go(workspace):
    key = publish(workspace, "a", "1").key
    kept = [workspace.ledgers / "c/1", workspace.models / "m", workspace.restricted / "a/1/maps"]
    gone = [workspace.store / key / "killed/staged.npy", workspace.store / "k/progress/model"]
    for file in [*kept, *gone]:
        file.write(b"")
    gone.append(workspace.keep_restricted("old"))
    pass_days(workspace, 40)
    kept += [workspace.keep_restricted("new"), workspace.store / key / "running/part"]
    kept[-1].write(b"")

    tidy(workspace, 1, 30, dry_run=False)

    assert [file.exists() for file in [*kept, *gone]] == [True] * len(kept) + [False] * len(gone)
    assert publish(workspace, "a", "1").cached
