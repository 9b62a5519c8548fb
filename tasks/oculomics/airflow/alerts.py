"""What each alert says. Alerts are tasks, so that one that cannot be sent is tried again."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import (
    BaseOperator,
    Context,
    TaskGroup,
)
from airflow.sdk.definitions.callback import AsyncCallback
from airflow.sdk.definitions.deadline import DeadlineAlert, DeadlineReference
from airflow.sdk.exceptions import AirflowSkipException
from asgiref.sync import sync_to_async

from oculomics.airflow.channels import Alert, channels, link_to, send
from oculomics.airflow.context import release_of
from oculomics.airflow.deployment import Alerts, read_deployment
from oculomics.airflow.operator import StepOperator
from oculomics.errors import BadInputError, SetupError
from oculomics.release.manifest import read_release
from oculomics.runtime.receipts import Failure
from oculomics.runtime.workspace import Workspace
from oculomics.studies.intake.steps.publish import report_path
from oculomics.warehouse import headlines
from oculomics.warehouse.database import connect

LISTED = 5

Compose = Callable[[Context], Alert | None]


class AlertOperator(BaseOperator):
    """Sends one alert by one channel, or is skipped if there is nothing to say."""

    ui_color = "#fdf0d5"

    def __init__(self, *, compose: Compose, channel: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._compose, self._channel = compose, channel

    def execute(self, context: Context) -> None:
        """A failure here never repeats what another channel has sent."""
        if not (alert := self._compose(context)):
            raise AirflowSkipException("There is nothing to say.")
        send(alert, self._channel, read_deployment().alerts)


def add_alert(name: str, compose: Compose, options: Alerts, rule: str = "all_success") -> TaskGroup:
    """A task for each channel."""
    with TaskGroup(name) as group:
        for channel in channels(options):
            AlertOperator(task_id=channel, compose=compose, channel=channel, trigger_rule=rule)
    return group


def end_after(ends: Any, compose: Compose, options: Alerts, rule: str = "one_failed") -> None:
    """Tell of any failure among these tasks and those before them, and end the run in their state.

    A run's state is that of its last tasks, and an alert that is sent succeeds.
    """
    ends >> add_alert("tell_of_failure", compose, options, rule)
    ends >> EmptyOperator(task_id="done", trigger_rule="none_failed")


def failure(context: Context) -> Alert | None:
    """One alert for all of a run's failed tasks. It is sent even if the workspace is down."""
    dag, run_id = context["dag"], context["run_id"]
    states = context["ti"].get_task_states(dag.dag_id, run_ids=[run_id])[run_id]
    if not (failed := sorted(name for name, state in states.items() if state == "failed")):
        return None
    reasons = {name: _reason(context, dag.task_dict.get(name)) for name in failed[:LISTED]}
    what = f"{failed[0]} failed"
    if all(reason.is_bad_input for reason in reasons.values()):
        is_drift = all(reason.is_drift for reason in reasons.values())
        what = "refused for drift" if is_drift else "refused"
    lines = [f"{name}: {reason.message}" for name, reason in reasons.items()]
    lines += [f"{len(failed) - LISTED} more tasks failed."] * (len(failed) > LISTED)
    first = failed[0] if failed[0] in dag.task_dict else None
    return Alert(
        f"{_title(context)}: {what}", "\n\n".join(lines), link_to(dag.dag_id, run_id, first)
    )


def first_failure(context: Context) -> Alert | None:
    """The same, unless the run before failed too. For a DAG that runs every few minutes."""
    previous = context["ti"].get_previous_dagrun()
    return None if previous and previous.state == "failed" else failure(context)


def drift(context: Context) -> Alert | None:
    """Drift that the study lets through. Drift that stops it is a failure."""
    study, release = context["dag"].dag_id, read_release(release_of(context))
    with connect(Workspace.from_environment().postgres) as connection:
        changes = headlines.drift(connection, study, release.release_id)
    body = "\n".join(["The run goes on, as `drift.stop` is false.", *changes])
    link = link_to(study, context["run_id"], "release.accept_release")
    return Alert(f"{_title(context)}: drift", body, link) if changes else None


def finished(context: Context) -> Alert:
    """The headline figures, as readers of Postgres now see them."""
    study, release = context["dag"].dag_id, read_release(release_of(context))
    workspace = Workspace.from_environment()
    with connect(workspace.postgres) as connection:
        lines = headlines.figures(connection, study, release.release_id)
    lines = ["These figures come from simulated data."] * release.simulated + lines
    lines.append(f"Report: {report_path(workspace, study, release.release_id)}")
    link = link_to(study, context["run_id"], "results.publish_results")
    return Alert(f"{_title(context)}: published", "\n".join(lines), link)


def deadline(options: Alerts) -> list[DeadlineAlert] | None:
    """For a DAG's `deadline`."""
    if not options.deadline_hours:
        return None
    wait = timedelta(hours=options.deadline_hours)
    return [DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, wait, AsyncCallback(missed_deadline))]


async def missed_deadline(context: dict[str, Any]) -> None:
    """Runs in the triggerer, which does not retry it."""
    run, options = context["dag_run"], read_deployment().alerts
    if run["state"] == "failed":  # Only success clears a deadline, and a failure has been told of.
        return
    alert = Alert(
        f"{run['dag_id']}: missed its deadline",
        f"The run {run['dag_run_id']} is {run['state']}, {options.deadline_hours:g} hours after it "
        "was queued. Look for a task that is waiting for a pool or a machine.",
        link_to(run["dag_id"], run["dag_run_id"]),
    )
    sending = (sync_to_async(send)(alert, channel, options) for channel in channels(options))
    for error in filter(None, await asyncio.gather(*sending, return_exceptions=True)):
        raise error


def _title(context: Context) -> str:
    title = context["dag"].dag_id
    if "release" in context["params"]:
        with suppress(BadInputError, SetupError):
            title = f"{context['dag'].dag_id}, {(file := release_of(context))}"
            title = f"{context['dag'].dag_id}, release {read_release(file).release_id}"
    return title


def _reason(context: Context, task: object) -> Failure:
    if isinstance(task, StepOperator):
        with suppress(BadInputError, SetupError, OSError):
            if noted := task.work.receipts(context).failure(task.work.node):
                return noted
    return Failure(message="The log says why.")
