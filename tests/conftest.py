import logging
import os
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers already fill the cores, and threads that spin on a shared core crawl.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[name] = "1"
for name in ("OCULOMICS_WORKSPACE", "OCULOMICS_DATABASE_URL", "OCULOMICS_SCAN_CACHE"):
    os.environ.pop(name, None)

from oculomics.simulation.release import simulate
from oculomics.storage import connection, locate
from tests.platform.shell import FOLDER_VARIABLE
from tests.projects import SMALL, Project

collect_ignore = [] if FOLDER_VARIABLE in os.environ else ["platform"]


@pytest.fixture(scope="session")
def reference():
    if not (folder := os.environ.get("OCULOMICS_REFERENCE_DATA")):
        pytest.skip("OCULOMICS_REFERENCE_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture(scope="session")
def small_release(tmp_path_factory):
    """Shared, so copy it before changing it."""
    folder = tmp_path_factory.mktemp("small") / "release"
    simulate(folder, SMALL)
    return folder


@pytest.fixture
def bucket(monkeypatch):
    """An empty one on a mock S3, which this process and its children all reach."""
    from moto.backends import get_backend
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    for name in "ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "EC2_METADATA_DISABLED":
        monkeypatch.setenv(f"AWS_{name}", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    connection.connect.cache_clear()
    connection.connect().create_bucket(Bucket="biobank")
    yield locate("s3://biobank")
    connection.connect.cache_clear()
    get_backend("s3").reset()
    server.stop()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def finished(tmp_path_factory, small_release):
    """The small release, run to the end. Tests that use it share one worker."""
    project = Project(tmp_path_factory.mktemp("finished"))
    project.init(small_release, "--quick")
    project.shorten()
    project.output = project.run().stdout
    return project


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "reference" in item.fixturenames:
            item.add_marker(pytest.mark.reference)
        if "finished" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("finished"))
