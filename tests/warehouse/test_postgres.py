import io
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psycopg2
import pytest
from psycopg2.extensions import parse_dsn

from oculomics.errors import BadInputError
from oculomics.warehouse.database import URL_VARIABLE, connect, migrate
from oculomics.warehouse.publish import Publication, current, publish
from oculomics.warehouse.query import write_csv
from oculomics.warehouse.server import private_server

pytestmark = pytest.mark.xdist_group("postgres")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Longer than a socket's path may be, and awkward for a shell."""
    path = tmp_path_factory.mktemp("pg") / ("it's a long name " * 8)
    with private_server(path):
        yield path


@pytest.fixture
def connection(folder):
    with connect(folder) as connection:
        migrate(connection)
        yield connection


@pytest.fixture
def release(request):
    return Publication(request.node.name, "first", "cohort", is_simulated=False, digest="d")


def tables(folder, score=0.5, stage="all"):
    flow = pd.DataFrame({"position": [1], "stage": stage, "n": 1})
    scores = pd.DataFrame({"participant_id": ["secret"], "split": "test", "score": score})
    flow.to_parquet(folder / "flow")
    scores.assign(features="f", learner="l").to_parquet(folder / "scores")
    return {"reporting.cohort_flow": folder / "flow", "restricted.risk_scores": folder / "scores"}


def rows(connection, sql, release):
    with connection, connection.cursor() as cursor:
        cursor.execute(f"{sql} WHERE study = %s ORDER BY 1", [release.study])
        return cursor.fetchall()


def test_views_show_the_current_release_and_earlier_ones_stay(connection, release, tmp_path):
    second = replace(release, release_id="second")
    for publication, score in ((release, 0.1), (second, 0.2), (second, 0.3)):
        publish(connection, publication, tables(tmp_path, score))
    select = "SELECT release_id, score FROM restricted.risk_scores"
    assert rows(connection, select, release) == [("second", 0.3)]
    assert rows(connection, f"{select}_history", release) == [("first", 0.1), ("second", 0.3)]


@pytest.mark.parametrize("release_id", ["first", "second"])
def test_a_failed_publication_changes_nothing(connection, release, tmp_path, release_id):
    publish(connection, release, tables(tmp_path))
    with pytest.raises(RuntimeError, match="Nothing was published") as raised:
        publish(connection, replace(release, release_id=release_id), tables(tmp_path, 7, "new"))
    assert "secret" not in str(raised.value)
    assert current(connection, release.study) == release
    assert rows(connection, "SELECT stage FROM reporting.cohort_flow_history", release) == [
        ("all",)
    ]


def test_simulated_results_never_replace_real_ones(connection, release, tmp_path):
    publish(connection, release, tables(tmp_path))
    with pytest.raises(BadInputError, match="has real results"):
        publish(connection, replace(release, is_simulated=True), tables(tmp_path))


def test_the_reporting_role_reads_aggregates_and_nothing_else(connection):
    def attempt(role, sql):
        with connection, connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL ROLE oculomics_{role}; {sql}")

    attempt("reporting", "TABLE reporting.model_metrics")
    attempt("restricted", "TABLE restricted.risk_scores")
    for sql in ("TABLE restricted.cohort", "DELETE FROM reporting.model_metrics_history"):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            attempt("reporting", sql)


def test_users_text_stays_text(connection, release, tmp_path):
    stage = "=1+1\"'); DROP TABLE x; --\n\\."
    publish(connection, release, tables(tmp_path, stage=stage))
    out = io.StringIO()
    write_csv(
        connection,
        f"SELECT stage, -n n FROM reporting.cohort_flow WHERE study = '{release.study}'",
        out,
    )
    assert pd.read_csv(io.StringIO(out.getvalue())).to_numpy().tolist() == [[f"'{stage}", -1]]


def test_a_query_cannot_write(connection):
    with pytest.raises(BadInputError, match="read-only"):
        write_csv(connection, "DELETE FROM reporting.releases", io.StringIO())


def test_a_url_takes_the_private_servers_place(folder, tmp_path, monkeypatch):
    with private_server(folder) as dsn:
        monkeypatch.setenv(
            URL_VARIABLE, f"postgresql://oculomics@/postgres?host={parse_dsn(dsn)['host']}"
        )
        with connect(tmp_path / "unused") as connection, connection.cursor() as cursor:
            cursor.execute("SHOW listen_addresses")
            assert cursor.fetchone() == ("",)
    assert not (tmp_path / "unused").exists()


def test_a_lock_left_by_a_killed_server_is_cleared(tmp_path):
    with private_server(tmp_path):
        lock = (file := tmp_path / "cluster/data/postmaster.pid").read_text()
    # Its id now belongs to another program, which its user could signal.
    owner = file.parent.stat().st_uid
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as other:
        file.write_text(f"{other.pid}\n" + lock.partition("\n")[2])
        os.chown(file, owner, -1)
        with connect(tmp_path) as connection:
            assert not connection.closed


def test_the_last_user_stops_the_server(tmp_path):
    first, second = private_server(tmp_path), private_server(tmp_path)
    dsn = first.__enter__()
    assert second.__enter__() == dsn
    socket = Path(parse_dsn(dsn)["host"])
    assert socket.stat().st_mode & 0o077 == 0
    first.__exit__(None, None, None)
    psycopg2.connect(dsn).close()
    second.__exit__(None, None, None)
    assert not socket.exists()
    assert not (tmp_path / "cluster/data/postmaster.pid").exists()
