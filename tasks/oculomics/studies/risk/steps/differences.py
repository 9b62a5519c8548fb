"""Setting a release's results against those published for the previous one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oculomics.release.manifest import read_release
from oculomics.runtime.artifacts import AggregateOut, In, Table
from oculomics.runtime.step import Size, Source, step
from oculomics.studies.risk.features import HEADLINE_LEARNER

if TYPE_CHECKING:
    from psycopg2.extensions import cursor as Cursor

    from oculomics.warehouse.publish import Publication

VIEWS = ("cohort_changes", "score_shifts", "metric_shifts")


@dataclass
class PreviousRelease(Source):
    """What Postgres holds of the study's previous release of the same cohort."""

    study: str

    @contextmanager
    def open(self) -> Iterator[tuple["Cursor", "Publication | None"]]:
        """That release, if there is one, and a cursor to read it with."""
        from oculomics.warehouse import releases
        from oculomics.warehouse.database import connect_migrated

        this = read_release(self.run.release_file)
        with (
            connect_migrated(self.run.workspace.postgres) as connection,
            releases.snapshot(connection) as cursor,
        ):
            yield cursor, releases.previous(cursor, self.study, this.cohort, this.release_id)

    def fingerprint(self) -> object:
        """Its id and digest. A purge only removes people whom this release lacks too."""
        with self.open() as (_, found):
            return [found.release_id, found.digest] if found else None


@step(image="analysis", size=Size.LARGE)
def compare_releases(
    members: In[Table],
    risk_scores: In[Table],
    model_metrics: In[Table],
    previous: PreviousRelease,
    cohort_changes: AggregateOut[Table],
    score_shifts: AggregateOut[Table],
    metric_shifts: AggregateOut[Table],
) -> None:
    """Count who came, went and became a case, and measure how scores and metrics moved."""
    import pandas as pd

    from oculomics.studies.risk import differences
    from oculomics.warehouse.releases import read_view

    outputs = dict(zip(VIEWS, (cohort_changes, score_shifts, metric_shifts), strict=True))
    with previous.open() as (cursor, release):
        if not release:
            for name, output in outputs.items():
                output.write(pd.DataFrame(columns=[*differences.COLUMNS[name], "previous_release"]))
            return
        then, splits, metrics = (
            read_view(cursor, view, release)
            for view in ("restricted.cohort", "reporting.cohort_splits", "reporting.model_metrics")
        )
        old = read_view(cursor, "restricted.risk_scores", release, learner=HEADLINE_LEARNER)
    now = members.read()
    new = pd.read_parquet(risk_scores.path, filters=[("learner", "==", HEADLINE_LEARNER)])
    placed = ["participant_id", "population"]
    found = (
        differences.cohort_changes(then, splits, now),
        differences.score_shifts(old.merge(then[placed]), new.merge(now[placed])),
        differences.metric_shifts(metrics, model_metrics.read()),
    )
    for output, table in zip(outputs.values(), found, strict=True):
        output.write(table.assign(previous_release=release.release_id))
