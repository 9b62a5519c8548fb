"""One node of a plan, as an Airflow task."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from oculomics.runtime.receipts import Receipts
from oculomics.runtime.workspace import Workspace

BAD_INPUT = 2


class StepOperator(BaseOperator):
    """Runs `oculomics step` as a process, with no shell between."""

    ui_color = "#d7e9f5"

    def __init__(self, *, study_file: str, node: str, **kwargs: Any) -> None:
        super().__init__(do_xcom_push=False, **kwargs)
        self.study_file, self.node = study_file, node
        self._process: subprocess.Popen[str] | None = None

    def execute(self, context: Context) -> None:
        """Bad input fails at once. Any other failure is retried."""
        run_id = f"{self.dag_id}/{context['run_id']}"
        release_file = Path(str(context["params"]["release"])).absolute()
        command = [sys.executable, "-m", "oculomics", "step", f"--run-id={run_id}"]
        with subprocess.Popen(
            [*command, self.study_file, release_file, self.node],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as self._process:
            for line in self._process.stdout or ():
                self.log.info("%s", line.rstrip())
        if self._process.returncode == BAD_INPUT:
            raise AirflowFailException("The input was refused. The lines above say why.")
        if self._process.returncode:
            raise AirflowException(f"The step exited with status {self._process.returncode}.")
        if not Receipts(Workspace.from_environment(), run_id).result(self.node):
            raise AirflowException("The step exited without committing a result.")

    def on_kill(self) -> None:
        """An attempt that is stopped commits nothing."""
        if self._process:
            self._process.terminate()
