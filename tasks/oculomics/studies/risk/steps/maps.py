"""Where the IDS looks. These are images of participants, so none goes into the report."""

from oculomics.imaging.options import Network
from oculomics.runtime.artifacts import Folder, In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.publish import ReleaseName
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.risk.steps.imaging import scans_of


@step(image="imaging", size=Size.LARGE)
def draw_maps(
    cohort: In[Table],
    scans: In[Table],
    ids: In[Table],
    slices: In[Table],
    weights: dict[str, dict[str, In[Folder]]],
    choice: In[Record] | None,
    cache: DecodedScans,
    release: ReleaseName,
    maps: Out[Folder],
    *,
    networks: dict[str, Network],
    per_slice: bool,
    people: int,
    study: str,
) -> None:
    """Draw Grad-CAM maps for the test people with the highest IDS, each on their top slice."""
    import numpy as np

    from oculomics.cohort.folds import TEST
    from oculomics.imaging.gradcam import explain
    from oculomics.imaging.scorer import Scorer
    from oculomics.report.page import render_template
    from oculomics.studies.risk.report.maps import compose

    name = choice.read()["architecture"] if choice else next(iter(networks))
    scorers = [
        Scorer(f.path, networks[name], cache.recipe, per_slice) for f in weights[name].values()
    ]
    table, cached = scans_of(cohort.read(), scans, cache)
    score = ids.read().groupby("participant_id")["ids"].mean()
    highest = score[table.loc[table["fold"] == TEST, "participant_id"].unique()].nlargest(people)
    by_slice = slices.read().drop(columns="fold").groupby("participant_id").mean()
    is_shown = table["participant_id"].isin(highest.index).to_numpy()
    shown = table.loc[is_shown, ["participant_id", "eye", "is_case"]]
    number = by_slice.loc[shown["participant_id"]].to_numpy().argmax(axis=1)
    images, heat = explain(scorers, cached.subset(is_shown), number)
    shown = shown.assign(
        slice=np.take(cache.recipe.positions, number),
        ids=shown["participant_id"].map(highest),
        image=list(images),
        heat=None if heat is None else list(heat),
    ).sort_values(["ids", "participant_id", "eye"], ascending=[False, True, True])
    if heat is not None:
        flat = shown.drop(columns="image").assign(heat=[each.ravel() for each in shown["heat"]])
        Table(maps.path / "maps.parquet").write(flat)
    release_id, simulated = release.fingerprint()
    html = render_template(
        "page.html",
        page=compose(shown, name),
        study=study,
        release_id=release_id,
        simulated=simulated,
    )
    (maps.path / "maps.html").write_text(html, encoding="utf-8")
