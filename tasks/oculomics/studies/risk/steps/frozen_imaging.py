"""A frozen version's networks, on this release's scans."""

from oculomics.runtime.artifacts import In, Out, Record, Table
from oculomics.runtime.claims import write_claim
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.steps.imaging import ScoredScans
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.shelf import Versions


@step(image="imaging", size=Size.GPU)
def apply_networks(
    chosen: In[Record],
    cohort: In[Table],
    scans: In[Table],
    versions: Versions,
    cache: ScoredScans,
    logits: Out[Table],
    claim: Out[Record],
    *,
    arm: str,
    batch_size: int,
) -> None:
    """Predict every slice with the network that held its person out, or else with all five.

    A scan that these networks have scored before, in training or since, is not scored again.
    """
    import pandas as pd

    if not (name := Choice.read(chosen).name):
        logits.write(pd.DataFrame())
        claim.write({})
        return

    from oculomics.cohort.folds import routed
    from oculomics.studies.risk.networks import Networks

    version = versions.shelf.open(name)
    networks = Networks.frozen(version, arm, cache.open())
    people, scratch = routed(cohort.read(), len(version.manifest.ledger)), logits.path.parent
    logits.write(networks.predict(people, scans.read(), batch_size, scratch, reuse=True, keep=True))
    write_claim(claim, networks.logit_cache().storage, scans.read()["digest"])
