"""What a task launches: one of a study's steps, or a purge."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, cast

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from oculomics.airflow.context import run_id_of, run_of
from oculomics.errors import BadInputError
from oculomics.release.manifest import read_release
from oculomics.runtime.execute import reuse
from oculomics.runtime.receipts import Failure, Receipt, Receipts
from oculomics.runtime.step import Step
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local, Location, locate
from oculomics.studies.intake.settings import Refresh
from oculomics.studies.loading import load_study
from oculomics.studies.runs import StepLog, begin_run

Toolchain = Callable[[Step, Workspace], object]


class Command(NamedTuple):
    """The arguments of `oculomics`, and what they read besides the workspace."""

    arguments: list[str]
    reads: list[Location]


@dataclass(frozen=True)
class Work(ABC):
    """It leaves a receipt or a note of failure under the name `node`."""

    study: str
    node: str

    def run_id(self, context: Context) -> str:
        """Ours, not Airflow's."""
        return run_id_of(context, self.study)

    def receipts(self, context: Context) -> Receipts:
        """Where it leaves them."""
        return Receipts(Workspace.from_environment(), self.run_id(context))

    @abstractmethod
    def prepare(self, context: Context, image: str, toolchain: Toolchain) -> Command | None:
        """What to launch, or None if it is already done."""

    def record(self, context: Context, launcher: str, ending: Receipt | Failure) -> None:  # noqa: B027
        """Keep an account of an attempt."""


@dataclass(frozen=True)
class StepWork(Work):
    """One node of the plan that the run's form chooses."""

    study_file: str

    def prepare(self, context: Context, image: str, toolchain: Toolchain) -> Command | None:
        """A cached step launches nothing."""
        refresh = cast(Refresh | None, context["params"].get("refresh"))
        if not (node := load_study(Path(self.study_file), refresh)[1].nodes.get(self.node)):
            raise AirflowSkipException("This kind of refresh has no such step.")
        begin_run(run := run_of(context, self.study, self.study_file), self.study)
        if reuse(node, run, toolchain(node.step, run.workspace)):
            return None
        options = [
            f"--run-id={run.id}",
            f"--image={image}",
            *[f"--refresh={refresh}"] * bool(refresh),
        ]
        release = run.release_file
        return Command(
            ["step", *options, self.study_file, str(release), node.id],
            [Local(run.study_file).parent, release.parent, read_release(release).root],
        )

    def record(self, context: Context, launcher: str, ending: Receipt | Failure) -> None:
        """In `reporting.step_runs`."""
        with suppress(BadInputError):
            log = StepLog(run_of(context, self.study, self.study_file), self.study, launcher)
            elapsed = datetime.now(UTC) - context["ti"].start_date
            log.store([log.row(self.node, ending, elapsed.total_seconds())])


class PurgeWork(Work):
    """`oculomics withdraw`, of the list that the run's form names."""

    def prepare(self, context: Context, image: str, toolchain: Toolchain) -> Command:
        """Without a list, the purge alone is repeated."""
        lists = [locate(name) for name in [str(context["params"]["list"] or "").strip()] if name]
        arguments = ["withdraw", f"--run-id={self.run_id(context)}", *map(str, lists)]
        return Command(arguments, [file.parent for file in lists])
