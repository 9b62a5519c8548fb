"""Whatever goes wrong, a run ends in the right result or a clear error."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg2
import pytest

from oculomics.studies.loading import load_study
from oculomics.warehouse.server import private_server
from tests.projects import Project, write_clinic
from tests.versions import scores_of

RUN = [sys.executable, "-m", "oculomics", "run", "study.yaml", "release.yaml"]
KILLS = 20
TABLES = "reporting.releases", "reporting.model_metrics_history", "restricted.risk_scores_history"
PUBLISHED = "SELECT " + ", ".join(f"(SELECT count(*) FROM {table})" for table in TABLES)

pytestmark = pytest.mark.xdist_group("faults")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("clean") / "project")
    write_clinic(project.folder.with_name("clinic"))
    project.init(project.folder.with_name("clinic"), "--quick")
    with project.editing("study.yaml") as study:
        study["fusion"] |= {"max_depth": [2], "rounds": 10}
    project.run()
    return project


@pytest.fixture
def twin(clean, tmp_path):
    return clean.twin(tmp_path / "twin", clean.folder.with_name("clinic"))


@pytest.fixture
def url(tmp_path):
    with private_server(tmp_path / "postgres") as url:
        yield url


def published(project):
    """The number of releases, and of rows in two tables. They are all 0 before any migration."""
    done = subprocess.run(
        [*RUN[:3], "query", PUBLISHED], cwd=project.folder, capture_output=True, text=True
    )
    if "does not exist" in done.stderr or "holds no results" in done.stderr:
        return "0,0,0"
    assert done.returncode == 0, done.stderr
    return done.stdout.split()[-1]


def kill_postgres(project):
    with suppress(FileNotFoundError, ProcessLookupError, IndexError):
        pid = int(
            (project.workspace / "postgres/cluster/data/postmaster.pid").read_text().split()[0]
        )
        family = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        for each in family:
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGKILL)


def test_a_run_killed_twenty_times_ends_as_a_clean_one_does(finished, tmp_path):
    project, draw = Project(tmp_path), random.Random(1)
    for name in "study.yaml", "release.yaml":
        (tmp_path / name).write_bytes((finished.folder / name).read_bytes())
    nodes = list(load_study(tmp_path / "study.yaml")[1].nodes)
    # Some moments are drawn from the whole run, and the rest from the steps that use Postgres.
    moments = [*draw.sample(range(len(nodes)), KILLS - 6), 1, 1, *[len(nodes) - 1] * 4]
    whole = published(finished)
    for steps_done in sorted(moments):
        with subprocess.Popen(
            RUN,
            cwd=tmp_path,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as run:
            for _ in range(steps_done):
                next(line for line in run.stderr if line.startswith(b"["))
            time.sleep(draw.uniform(0, 0.7))
            os.killpg(run.pid, signal.SIGKILL)
        if draw.random() < 0.7:
            kill_postgres(project)
        assert published(project) in ("0,0,0", whole)

    project.run()

    ours, theirs = (
        {key: o["digest"] for key, o in p.outputs().items()} for p in (project, finished)
    )
    assert ours == theirs
    assert scores_of(project).equals(scores_of(finished))


def test_two_runs_at_once_agree_with_one(clean, tmp_path):
    project = Project(tmp_path)
    for name in "study.yaml", "release.yaml":
        (tmp_path / name).write_bytes((clean.folder / name).read_bytes())
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: project.run(), "ab"))
    assert scores_of(project).equals(scores_of(clean))
    assert len(list(project.workspace.glob("ledgers/*/*"))) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_is_named_and_loses_nothing(clean, twin, url):
    script = """mount -t tmpfs -o size=40k tmpfs small; cp -r workspace/ledgers small
    for size in 150k 400k 50m; do
        "$@" 2>&1 | grep ^Error; mount -o remount,size=$size small; done
    "$@" """
    (twin.folder / "small").mkdir()
    settings = {"OCULOMICS_WORKSPACE": "small", "OCULOMICS_DATABASE_URL": url}
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "sh", *RUN],
        cwd=twin.folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    errors = [line for line in done.stdout.splitlines() if line.startswith("Error")]
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(errors) == 3
    assert all("No space left on device" in error for error in errors), errors
    assert twin.aucs(env=settings).equals(clean.aucs())


def test_a_connection_dropped_while_publishing_publishes_nothing(clean, twin, url):
    settings = {"OCULOMICS_DATABASE_URL": url}
    twin.call("validate", "release.yaml", "--study=study.yaml", env=settings)
    with closing(psycopg2.connect(url)) as holder, ThreadPoolExecutor() as pool:
        cursor = holder.cursor()
        cursor.execute("LOCK restricted.risk_scores_history IN SHARE MODE")
        run = pool.submit(twin.run, status=1, env=settings)
        while not (run.done() or cursor.rowcount > 0):
            cursor.execute("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted")
            time.sleep(0.1)
    assert "Nothing was published" in run.result().stdout
    assert twin.query("TABLE reporting.cohort_flow_history", env=settings).empty
    twin.run(env=settings)
    assert twin.aucs(env=settings).equals(clean.aucs())


def test_every_stored_file_may_be_damaged(clean, twin):
    twin.run()
    draw = random.Random(1)
    for folder in "store", "digests", "reports":
        for path in filter(Path.is_file, sorted((twin.workspace / folder).rglob("*"))):
            content = path.read_bytes()
            if draw.random() < 0.5:
                path.write_bytes(
                    content[: len(content) // 2] + b"\0" + content[len(content) // 2 + 1 :]
                )
    assert "\n0 steps ran" not in twin.run().stdout
    assert scores_of(twin).equals(scores_of(clean))
    assert twin.report() == clean.report()
