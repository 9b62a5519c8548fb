"""A frozen version's networks, on this release's scans."""

from oculomics.runtime.artifacts import In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.risk.steps.imaging import predict_slices
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.shelf import Versions


@step(image="imaging", size=Size.GPU)
def apply_networks(
    chosen: In[Record],
    cohort: In[Table],
    scans: In[Table],
    versions: Versions,
    cache: DecodedScans,
    logits: Out[Table],
    *,
    arm: str,
    batch_size: int,
) -> None:
    """Predict every slice with the network that held its person out, or else with all five."""
    import pandas as pd

    if not (name := Choice.read(chosen).name):
        logits.write(pd.DataFrame())
        return

    from oculomics.cohort.folds import PAIRED, routed
    from oculomics.imaging.scorer import Scorer

    version = versions.shelf.open(name)
    folder, built = version.fetch(f"{arm}/{layout.NETWORKS}"), version.manifest.arms[arm]
    scorers = [
        Scorer(folder / str(model), built.network, cache.recipe, built.per_slice)
        for model in range(PAIRED)
    ]
    people = routed(cohort.read(), len(version.manifest.ledger))
    logits.write(predict_slices(people, scans, cache, scorers, batch_size, logits.path.parent))
