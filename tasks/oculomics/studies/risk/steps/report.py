"""The report. It is given aggregates alone, and screens them for small counts."""

from oculomics.runtime import bundles
from oculomics.runtime.artifacts import AggregateOut, Folder, In, Table
from oculomics.runtime.step import step
from oculomics.studies.intake.steps.publish import REPORT, ReleaseName


@step(image="analysis")
def write_report(
    tables: dict[str, In[Table]],
    details: In[Folder],
    release: ReleaseName,
    report: AggregateOut[Folder],
    *,
    study: str,
    outcome: str,
    modality: str | None,
) -> None:
    """Draw the study's tables and figures on one self-contained page."""
    from oculomics.report.page import render_template
    from oculomics.studies.risk.report.summary import compose

    release_id, simulated = release.fingerprint()
    every = bundles.read(details.path) | tables
    page = compose({name: table.read() for name, table in every.items()}, outcome, modality)
    html = render_template(
        "page.html", page=page, study=study, release_id=release_id, simulated=simulated
    )
    (report.path / REPORT).write_text(html, encoding="utf-8")
