"""A trial Airflow in the workspace, listening on loopback alone.

`airflow standalone` is not used, because its log servers listen on every interface.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from oculomics.airflow.deployment import RELEASE_VARIABLE, STUDIES_VARIABLE
from oculomics.errors import SetupError
from oculomics.files import shipped
from oculomics.runtime.workspace import Workspace

HOST = "127.0.0.1"
AIRFLOW = [sys.executable, "-m", "airflow"]
COMPONENTS = (["api-server"], ["dag-processor"], ["scheduler", "--skip-serve-logs"])


def environment(workspace: Workspace, studies: Path, release_file: Path) -> dict[str, str]:
    """The settings under which Airflow finds our DAGs and keeps its state in the workspace."""
    return {
        "AIRFLOW_HOME": str(workspace.folder("airflow")),
        "AIRFLOW__CORE__DAGS_FOLDER": str(shipped("dags")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        # Every step uses all the cores itself.
        "AIRFLOW__CORE__PARALLELISM": "1",
        "OCULOMICS_WORKSPACE": str(workspace.root),
        STUDIES_VARIABLE: str(studies),
        RELEASE_VARIABLE: str(release_file),
    }


def serve(workspace: Workspace, studies: Path, release_file: Path, port: int) -> None:
    """Run until interrupted, or until one of Airflow's components dies."""
    if not find_spec("airflow"):
        raise SetupError(
            'Airflow is not installed. In the checkout, run `pip install ".[airflow]"`.'
        )
    if _is_listening(port):
        raise SetupError(f"Port {port} is in use. Choose another with --port.")
    url = f"http://{HOST}:{port}"
    workspace.folder("airflow").mkdir(mode=0o700, exist_ok=True)
    passwords = workspace.folder("airflow") / "passwords.json"
    if not passwords.exists():
        passwords.write_text(json.dumps({"admin": secrets.token_urlsafe(12)}))
    settings = (
        os.environ
        | environment(workspace, studies, release_file)
        | {
            "AIRFLOW__API__HOST": HOST,
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": url,
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
        }
    )
    log_file = workspace.folder("airflow") / "trial.log"
    print(f"Starting Airflow. Its log is {log_file}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    running: list[subprocess.Popen[bytes]] = []
    with log_file.open("w") as log:

        def start(arguments: list[str]) -> subprocess.Popen[bytes]:
            running.append(
                subprocess.Popen(
                    [*AIRFLOW, *arguments],
                    env=settings,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
            return running[-1]

        try:
            if start(["db", "migrate"]).wait() == 0:
                _watch([start(arguments) for arguments in COMPONENTS], port, passwords)
            raise SetupError(f"Airflow stopped. See {log_file}.")
        except KeyboardInterrupt:
            pass
        finally:
            for process in (process for process in running if process.poll() is None):
                os.killpg(process.pid, signal.SIGTERM)
            for process in running:
                process.wait()


def _watch(components: list[subprocess.Popen[bytes]], port: int, passwords: Path) -> None:
    announced = False
    while all(component.poll() is None for component in components):
        if not announced and (announced := _is_listening(port)):
            password = json.loads(passwords.read_bytes())["admin"]
            print(f"Open http://{HOST}:{port} and sign in as admin, password {password}")
            print("Trigger the `risk` DAG there. Ctrl-C stops Airflow.", flush=True)
        time.sleep(0.5)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
