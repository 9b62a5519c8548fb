"""One node of a plan as an Airflow task, whatever launches it."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, cast

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from oculomics.airflow.context import run_id_of, run_of
from oculomics.airflow.deployment import Deployment
from oculomics.errors import BadInputError, RunError, SetupError
from oculomics.runtime.execute import reuse
from oculomics.runtime.keys import toolchain_here, toolchain_in
from oculomics.runtime.plan import Node
from oculomics.runtime.receipts import Failure, Receipts
from oculomics.runtime.step import Run, Step
from oculomics.runtime.workspace import Workspace
from oculomics.studies.intake.settings import Refresh
from oculomics.studies.loading import load_study
from oculomics.studies.runs import StepLog, begin_run


class StepOperator(BaseOperator):
    """Launches `oculomics step` unless the result is cached, and judges it by what it leaves.

    An exit status is never trusted: a pod that was stopped can be reported as a success
    (https://github.com/apache/airflow/issues/73006).
    """

    ui_color = "#d7e9f5"
    launcher: ClassVar[str]
    image: Any

    def __init__(self, *, study: str, study_file: str, node: str, **kwargs: Any) -> None:
        kwargs["do_xcom_push"] = False
        super().__init__(**kwargs)
        self.study, self.study_file, self.node = study, study_file, node

    @classmethod
    def settings(cls, deployment: Deployment, step: Step) -> dict[str, Any]:
        """The launcher's own arguments for a step."""
        return {}

    def toolchain(self, step: Step, workspace: Workspace) -> object:
        """The versions that the step would run with, or None if they are not known."""
        return toolchain_in(step, str(self.image), workspace)

    def remove_leftovers(self, context: Context) -> None:
        """A worker that was killed leaves what it launched: https://github.com/apache/airflow/issues/39329."""

    def launch(self, context: Context, run: Run, arguments: list[str]) -> None:
        """Run `oculomics` with these arguments."""
        raise NotImplementedError

    def execute(self, context: Context) -> None:
        """Bad input fails at once. Any other failure is retried."""
        with self.judging(context):
            run, node = run_of(context, self.study, self.study_file), self._find_node(context)
            if context["ti"].try_number > 1:
                self.remove_leftovers(context)
            run.receipts.forget(node.id)
            begin_run(run, self.study)
            if reuse(node, run, self.toolchain(node.step, run.workspace)):
                self.log.info("The result is cached, so nothing is launched.")
                return
            options = [f"--run-id={run.id}", f"--image={self.image}"]
            options += [f"--refresh={refresh}"] if (refresh := _refresh(context)) else []
            files = self.study_file, str(run.release_file)
            self.await_launch(
                lambda: self.launch(context, run, ["step", *options, *files, node.id]), context
            )

    def await_launch(self, wait: Callable[[], object], context: Context) -> None:
        """Raise the step's own account of its failure if it left one, or else the launcher's."""
        try:
            wait()
        except BadInputError:
            raise
        except Exception as error:
            if self._receipts(context).failure(self.node):
                return
            raise RunError(
                f"The step ended without saying why, or never started ({type(error).__name__}). "
                "It may have run out of memory, or lost its machine."
            ) from error

    @contextmanager
    def judging(self, context: Context) -> Iterator[None]:
        """Turn what a block leaves into the task's state, and record the attempt."""
        receipts, cause = self._receipts(context), None
        try:
            yield
            absent = Failure(message="The step exited without committing a result.")
            ending = receipts.failure(self.node) or receipts.result(self.node) or absent
        except (BadInputError, RunError, SetupError) as error:
            ending, cause = Failure.of(error), error
        with suppress(BadInputError):
            log = StepLog(run_of(context, self.study, self.study_file), self.study, self.launcher)
            elapsed = datetime.now(UTC) - context["ti"].start_date
            log.store([log.row(self.node, ending, elapsed.total_seconds())])
        if isinstance(ending, Failure):
            with suppress(SetupError, OSError):
                receipts.record(self.node, ending)
            kind = AirflowFailException if ending.is_bad_input else AirflowException
            raise kind(ending.message) from cause

    def _receipts(self, context: Context) -> Receipts:
        return Receipts(Workspace.from_environment(), run_id_of(context, self.study))

    def _find_node(self, context: Context) -> Node:
        _, plan = load_study(Path(self.study_file), _refresh(context))
        if self.node not in plan.nodes:
            raise AirflowSkipException("This kind of refresh has no such step.")
        return plan.nodes[self.node]


class ProcessStep(StepOperator):
    """A process beside the worker, with no shell between."""

    launcher, image = "process", ""
    _process: "subprocess.Popen[str] | None" = None

    def toolchain(self, step: Step, workspace: Workspace) -> object:
        """The worker's own."""
        return toolchain_here(step)

    def launch(self, context: Context, run: Run, arguments: list[str]) -> None:
        """Its output goes to the task's log."""
        with subprocess.Popen(
            [sys.executable, "-m", "oculomics", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as self._process:
            for line in self._process.stdout or ():
                self.log.info("%s", line.rstrip())
        if self._process.returncode:
            raise subprocess.CalledProcessError(self._process.returncode, "oculomics step")

    def on_kill(self) -> None:
        """An attempt that is stopped commits nothing."""
        if self._process:
            self._process.terminate()


def _refresh(context: Context) -> Refresh | None:
    return cast(Refresh | None, context["params"].get("refresh"))
