"""The servers outside the cluster, and the local run that every launcher must agree with."""

import os
import secrets
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from oculomics.programs import POSTGRES
from oculomics.simulation.release import simulate
from tests.inbox import inbox as open_inbox
from tests.platform.cluster import MINIO, PASSWORD
from tests.platform.shell import ADDRESS, FOLDER_VARIABLE, run, start, until
from tests.projects import SMALL, Project

if FOLDER_VARIABLE not in os.environ:
    raise pytest.UsageError("Run these with `make test-platform`.")
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[name] = "1"  # As in the containers, so that results agree to the last digit.
os.environ |= {
    "AWS_ACCESS_KEY_ID": "oculomics",
    "AWS_SECRET_ACCESS_KEY": PASSWORD,
    "AWS_ENDPOINT_URL": MINIO,
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture(scope="session")
def database():
    """Makes an empty database on one Postgres, and gives its URL."""
    folder, programs = Path(tempfile.mkdtemp()), POSTGRES.require().resolve().parent
    (folder / "password").write_text(PASSWORD)
    shutil.chown(folder, "postgres")
    options = {"user": "postgres", "cwd": folder}
    run(programs / "initdb", "data", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", **options)
    with (folder / "data/pg_hba.conf").open("a") as rules:
        rules.write("host all all all scram-sha-256\n")
    server = start(folder, programs / "postgres", "-Ddata", "-h", ADDRESS, "-k", folder, **options)
    url = f"postgresql://postgres:{PASSWORD}@{ADDRESS}"
    until(lambda: run(programs / "pg_isready", "-h", ADDRESS), "Postgres")

    def create():
        run(programs / "psql", url, "-c", f"CREATE DATABASE {(name := f'd{secrets.token_hex(4)}')}")
        return f"{url}/{name}"

    yield create
    server.send_signal(2)
    server.wait()
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    (folder / "objects/biobank").mkdir(parents=True)
    settings = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    settings |= {
        "MINIO_ROOT_USER": "oculomics",
        "MINIO_ROOT_PASSWORD": PASSWORD,
        "HOME": str(folder),
    }
    address = MINIO.removeprefix("http://")
    server = start(
        folder,
        "minio",
        "server",
        folder / "objects",
        "--address",
        address,
        env=os.environ | settings,
    )
    yield "s3://biobank"
    server.terminate()
    server.wait()


@pytest.fixture(scope="module")
def inbox():
    with open_inbox(ADDRESS) as opened:
        yield opened


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """A small study whose networks train for long enough to be interrupted."""
    folder = tmp_path_factory.mktemp("local")
    simulate(folder / "release", replace(SMALL, chromosomes=1))
    project = Project(folder / "project")
    project.init(folder / "release", "--quick")
    project.shorten()
    with project.editing("study.yaml") as study:
        study["imaging"]["training"] |= {"epochs": 10, "patience_epochs": 10}
    project.run()
    return project
