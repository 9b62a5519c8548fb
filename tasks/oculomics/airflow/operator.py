"""One node of a plan as an Airflow task, whatever launches it."""

import subprocess
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from oculomics.airflow.deployment import Deployment
from oculomics.airflow.work import Command, Work
from oculomics.errors import BadInputError, RunError, SetupError
from oculomics.runtime.keys import toolchain_here, toolchain_in
from oculomics.runtime.receipts import Failure
from oculomics.runtime.step import Image, Size, Step
from oculomics.runtime.workspace import Workspace


class StepOperator(BaseOperator):
    """Launches its work unless the result is cached, and judges it by what it leaves.

    An exit status is never trusted: a pod that was stopped can be reported as a success
    (https://github.com/apache/airflow/issues/73006).
    """

    ui_color = "#d7e9f5"
    launcher: ClassVar[str]
    image: Any

    def __init__(self, *, work: Work, **kwargs: Any) -> None:
        kwargs["do_xcom_push"] = False
        super().__init__(**kwargs)
        self.work = work

    @classmethod
    def settings(
        cls, deployment: Deployment, name: str, image: Image, size: Size
    ) -> dict[str, Any]:
        """The launcher's own arguments."""
        return {}

    def toolchain(self, step: Step, workspace: Workspace) -> object:
        """The versions that the step would run with, or None if they are not known."""
        return toolchain_in(step, str(self.image), workspace)

    def remove_leftovers(self, context: Context) -> None:
        """A worker that was killed leaves what it launched: https://github.com/apache/airflow/issues/39329."""

    @abstractmethod
    def launch(self, context: Context, command: Command) -> None:
        """Run `oculomics`."""

    def execute(self, context: Context) -> None:
        """Bad input fails at once. Any other failure is retried."""
        with self.judging(context):
            if context["ti"].try_number > 1:
                self.remove_leftovers(context)
            self.work.receipts(context).forget(self.work.node)
            if command := self.work.prepare(context, self.image, self.toolchain):
                self.await_launch(lambda: self.launch(context, command), context)
            else:
                self.log.info("The result is cached, so nothing is launched.")

    def await_launch(self, wait: Callable[[], object], context: Context) -> None:
        """Raise the step's own account of its failure if it left one, or else the launcher's."""
        try:
            wait()
        except BadInputError:
            raise
        except Exception as error:
            if self.work.receipts(context).failure(self.work.node):
                return
            raise RunError(
                f"The step ended without saying why, or never started ({type(error).__name__}). "
                "It may have run out of memory, or lost its machine."
            ) from error

    @contextmanager
    def judging(self, context: Context) -> Iterator[None]:
        """Turn what a block leaves into the task's state, and record the attempt."""
        receipts, cause = self.work.receipts(context), None
        try:
            yield
            absent = Failure(message="The step exited without committing a result.")
            ending = receipts.failure(self.work.node) or receipts.result(self.work.node) or absent
        except (BadInputError, RunError, SetupError) as error:
            ending, cause = Failure.of(error), error
        self.work.record(context, self.launcher, ending)
        if isinstance(ending, Failure):
            with suppress(SetupError, OSError):
                receipts.record(self.work.node, ending)
            kind = AirflowFailException if ending.is_bad_input else AirflowException
            raise kind(ending.message) from cause


class ProcessStep(StepOperator):
    """A process beside the worker, with no shell between."""

    launcher, image = "process", ""
    _process: "subprocess.Popen[str] | None" = None

    def toolchain(self, step: Step, workspace: Workspace) -> object:
        """The worker's own."""
        return toolchain_here(step)

    def launch(self, context: Context, command: Command) -> None:
        """Its output goes to the task's log."""
        with subprocess.Popen(
            [sys.executable, "-m", "oculomics", *command.arguments],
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
