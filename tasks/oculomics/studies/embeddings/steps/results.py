"""From each modality's results to the views and the reports."""

import shutil

from oculomics.runtime.artifacts import AggregateOut, Folder, In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.publish import REPORT, ReleaseName


@step(image="analysis", size=Size.LARGE)
def collect_results(
    parts: dict[str, dict[str, In[Table]]],
    notes: dict[str, In[Record]],
    image_flow: AggregateOut[Table],
    learning_curves: AggregateOut[Table],
    search_trials: AggregateOut[Table],
    reconstruction_metrics: AggregateOut[Table],
    imaging_bias: AggregateOut[Table],
    embedding_checks: AggregateOut[Table],
    embedding_correlations: AggregateOut[Table],
    associations: AggregateOut[Table],
    trait_groups: AggregateOut[Table],
    canonical_modes: AggregateOut[Table],
    canonical_loadings: AggregateOut[Table],
    warnings: AggregateOut[Table],
    embeddings: Out[Table],
    *,
    alpha: float,
) -> None:
    """Put the modalities together, and correct for all the study's tests at once."""
    import pandas as pd

    from oculomics.studies.embeddings import views

    def stacked(*names: str) -> pd.DataFrame:
        return views.stack([(m, own[n].read()) for m, own in parts.items() for n in names])

    image_flow.write(stacked("image_flow"))
    learning_curves.write(stacked("learning_curves"))
    search_trials.write(stacked("search_trials"))
    reconstruction_metrics.write(stacked("reconstruction_metrics"))
    imaging_bias.write(stacked("imaging_bias"))
    embedding_checks.write(stacked("embedding_checks"))
    embedding_correlations.write(stacked("embedding_correlations"))
    trait_groups.write(stacked("trait_groups"))
    canonical_modes.write(stacked("canonical_modes"))
    labels = stacked("labels").drop_duplicates("name").set_index("name")
    canonical_loadings.write(views.loadings(stacked("canonical_loadings"), labels))
    associations.write(tests := views.associations(stacked("traits", "diseases"), labels, alpha))
    embeddings.write(
        views.stack([(m, views.as_arrays(own["embeddings"].read(), m)) for m, own in parts.items()])
    )
    noted = [message for record in notes.values() for message in record.read()["warnings"]]
    messages = list(dict.fromkeys([*noted, *views.warnings(tests, alpha)]))
    warnings.write(pd.DataFrame({"position": range(1, len(messages) + 1), "message": messages}))


VIEWS = tuple(name for name in collect_results.outputs if name != "embeddings")
"""Those in `reporting`."""


@step(image="analysis", size=Size.LARGE)
def write_reports(
    tables: dict[str, In[Table]],
    pictures: dict[str, In[Folder]],
    release: ReleaseName,
    report: AggregateOut[Folder],
    restricted: Out[Folder],
    headlines: AggregateOut[Record],
    *,
    study: str,
) -> None:
    """Draw the report from aggregates alone, and then a restricted copy with people's images."""
    from oculomics.report.page import render_template
    from oculomics.studies.embeddings.report.pictures import with_pictures
    from oculomics.studies.embeddings.report.summary import compose

    release_id, simulated = release.fingerprint()
    page = compose({name: table.read() for name, table in tables.items()})
    headlines.write(page.findings)
    folders = {name: folder.path for name, folder in pictures.items()}
    for out, shown in (report, page), (restricted, with_pictures(page, folders)):
        html = render_template(
            "page.html", page=shown, study=study, release_id=release_id, simulated=simulated
        )
        (out.path / REPORT).write_text(html, encoding="utf-8")
    for name, folder in folders.items():
        shutil.copytree(folder, restricted.path / name)
