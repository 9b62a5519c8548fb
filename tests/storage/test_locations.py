import hashlib
import itertools
import os
import time

import pytest
from botocore.exceptions import ClientError

from oculomics.errors import BadInputError, RunError, SetupError
from oculomics.runtime.artifacts import Folder, In, Out, Progress
from oculomics.runtime.digests import DigestMemo, TooMuchToReadError
from oculomics.runtime.execute import execute
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Run, step
from oculomics.runtime.store import Store
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local, Remote, connection, locate, stamps


@pytest.fixture(params=["folder", "bucket"])
def root(request, tmp_path):
    return (
        Local(tmp_path / "root") if request.param == "folder" else request.getfixturevalue("bucket")
    )


@pytest.fixture
def run(bucket, tmp_path):
    return Run("run", Workspace(bucket).open(), tmp_path / "none", bucket / "none")


def calls(operation):
    made = []
    events = connection.connect().meta.events
    events.register(
        f"before-parameter-build.s3.{operation}", lambda params, **_: made.append(params)
    )
    return made


def test_a_tree_is_listed_fetched_and_removed_without_its_neighbours(root):
    for name in "a/b c/é+%.txt", "a/b-c", "a/x", "ab/x", "a.txt":
        (root / name).write(name.encode())
    assert (root / "a").names() == ["b c/é+%.txt", "b-c", "x"]
    assert (root.folders(), (root / "a.txt").names()) == (["a", "ab"], ["."])
    assert ((root / "a").fetch() / "b c/é+%.txt").read_text() == "a/b c/é+%.txt"
    assert [(root / name).exists() for name in ("a", "a/x", "a/b")] == [True, True, False]
    (root / "a").remove()
    assert root.names() == ["a.txt", "ab/x"]
    assert ((root / "a/x").read(), (root / "ab").read(), (root / "ab").stamp()) == (None,) * 3


def test_only_the_first_writer_wins(root):
    (root / "file").write(b"first", overwrite=False)
    with pytest.raises(FileExistsError):
        (root / "file").write(b"second", overwrite=False)
    assert (root / "file").read() == b"first"


def test_a_rewritten_file_gets_a_new_copy_and_a_new_digest(root):
    memo = DigestMemo(root / "digests")
    for content in b"one", b"two":
        (root / "file").write(content)
        assert (root / "file").fetch().read_bytes() == content
        assert memo.of_present([root / "file", root / "no"]) == [
            hashlib.sha256(content).hexdigest(),
            None,
        ]
    assert DigestMemo(root / "digests", max_bytes=0).of_files([root / "file"])
    (root / "file").write(b"three")
    with pytest.raises(TooMuchToReadError):
        DigestMemo(root / "digests", max_bytes=0).of_files([root / "file"])


def test_many_files_are_found_by_following_a_listings_pages(bucket):
    files = [bucket / f"scans/{number}/scan.png" for number in range(70)]
    connection.at_once(lambda file: file.write(b"x"), files[1:])
    pages, heads = calls("ListObjectsV2"), calls("HeadObject")
    connection.connect().meta.events.register(
        "before-parameter-build.s3.ListObjectsV2", lambda params, **_: params.update(MaxKeys=30)
    )
    assert [stamp and stamp.size for stamp in stamps(files)] == [None] + [1] * 69
    assert (len(pages), heads) == (3, [])


def test_a_large_file_goes_in_parts_with_checksums(bucket, tmp_path):
    (tmp_path / "large").write_bytes(content := os.urandom(connection.PART_BYTES + 1000))
    parts = calls("UploadPart")
    (bucket / "large").put(tmp_path / "large")
    assert [part["ChecksumAlgorithm"] for part in parts] == ["SHA256"] * 2
    assert (bucket / "large").fetch().read_bytes() == content


def test_an_error_names_the_bucket_and_never_the_key(bucket):
    with pytest.raises(SetupError, match=r"s3://absent \(NoSuchBucket\)") as raised:
        locate("s3://absent/1234567_21018_0_0.png").write(b"")
    assert "1234567" not in str(raised.value)


def test_places_are_read_as_users_write_them(tmp_path):
    assert locate("s3://bucket//a/b/") == Remote("bucket", "a/b")
    assert locate("../data", Remote("bucket", "a/b")) == Remote("bucket", "a/data")
    assert locate(str(tmp_path), Remote("bucket", "a")) == Local(tmp_path)
    for place in "gs://bucket", "s3://":
        with pytest.raises(BadInputError, match="not supported"):
            locate(place)


def test_a_copy_that_arrives_damaged_is_never_used(run, monkeypatch):
    @step(image="analysis")
    def write(full: Out[Folder], empty: Out[Folder]):
        (full.path / "file").write_text("right")

    @step(image="analysis")
    def read(full: In[Folder], empty: In[Folder]):
        assert ((full.path / "file").read_text(), [*empty.path.iterdir()]) == ("right", [])

    plan = Plan()
    first = plan.add(write)
    stored = execute(first, run).outputs["full"]
    execute(plan.add(read, full=first["full"], empty=first["empty"]), run)
    ((run.workspace.store / stored.path).fetch() / "file").write_text("wrong")
    with pytest.raises(RunError, match="damaged"):
        Store(run.workspace).path(stored)


def test_progress_reaches_s3_while_a_step_runs_and_the_next_attempt_finds_it(run):
    @step(image="imaging")
    def train(progress: Progress):
        if (progress.path / "checkpoint").exists():
            return
        (progress.path / "checkpoint").touch()
        while not run.workspace.store.names():
            time.sleep(0.1)
        raise OSError("killed")

    with pytest.raises(OSError, match="killed"):
        execute(node := Plan().add(train), run)
    execute(node, run)
    assert [name.rpartition("/")[2] for name in run.workspace.store.names()] == ["manifest.json"]


@pytest.mark.parametrize("is_carried_out", [False, True])
def test_s3_failing_at_any_write_ends_in_a_clear_error_and_then_the_right_result(
    run, is_carried_out
):
    @step(image="analysis")
    def write(folder: Out[Folder], *, text: str):
        for name in "ab":
            (folder.path / name).write_text(text)

    def fail(**_):
        if next(left) <= 0:
            raise ClientError({"Error": {"Code": "InternalError"}}, "PutObject")

    events = connection.connect().meta.events
    event = f"{'after' if is_carried_out else 'before'}-call.s3.PutObject"
    for writes in itertools.count():
        left, node = itertools.count(writes, -1), Plan().add(write, text=str(writes))
        events.register(event, fail)
        try:
            execute(node, run)
            break
        except SetupError as error:
            cause = str(error)
        finally:
            events.unregister(event, fail)
        assert "InternalError" in cause
        folder = Store(run.workspace).path(execute(node, run).outputs["folder"])
        assert [path.read_text() for path in folder.iterdir()] == [str(writes)] * 2
    assert writes >= 5
