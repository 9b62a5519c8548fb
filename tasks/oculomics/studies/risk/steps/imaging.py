"""The networks of each paired fold, and their prediction for every slice."""

from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.imaging.options import Network, Recipe, Training
from oculomics.runtime.artifacts import (
    AggregateOut,
    Folder,
    In,
    ModelOut,
    Out,
    Progress,
    Record,
    Table,
)
from oculomics.runtime.claims import write_claim
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.pretrained import WEIGHTS, Pretrained
from oculomics.studies.intake.steps.scans import DecodedScans, GrowingCache

if TYPE_CHECKING:
    import pandas as pd

    from oculomics.imaging.batches import Scans


class ScoredScans(GrowingCache):
    """The decoded scans, for a step that keeps their logits beside them."""

    def fingerprint(self) -> object:
        """Not which logits are kept, as that changes only how long the step takes."""
        return DecodedScans.fingerprint(self)


@step(image="imaging")
def prepare_network(
    pretrained: Pretrained, start: ModelOut[Folder], *, network: Network, recipe: Recipe
) -> None:
    """Fetch any pretrained weights once, and find out before training whether the network runs."""
    from oculomics.imaging.network import pretrained_weights, try_network
    from oculomics.training.checkpoints import save_weights

    try_network(network, recipe)
    if network.weights != "random":
        save_weights(pretrained_weights(network, recipe, pretrained.file()), start.path / WEIGHTS)


@step(image="imaging", size=Size.GPU)
def train_network(
    cohort: In[Table],
    scans: In[Table],
    start: In[Folder],
    cache: DecodedScans,
    progress: Progress,
    weights: ModelOut[Folder],
    curve: AggregateOut[Table],
    *,
    model: int,
    network: Network,
    per_slice: bool,
    training: Training,
    seed: int,
) -> None:
    """Train one paired fold, stopping early on an inner validation fold. A retry resumes."""
    import numpy as np
    import pandas as pd

    from oculomics.cohort.folds import PAIRED, roles
    from oculomics.cohort.split import shortage
    from oculomics.imaging.classifying import LabelledScans
    from oculomics.imaging.scorer import Scorer

    table, cached = scans_of(cohort.read(), scans, cache)
    people = table.drop_duplicates("participant_id")
    if cause := shortage(people["fold"], people["is_case"]):
        modality = scans.read()["modality"].iloc[0]
        raise BadInputError(f"The people with {modality} images include {cause}. Add images.")
    who = roles(table["fold"].to_numpy(), model, PAIRED)
    # Without the others, so that who else is in the release cannot change what is drawn.
    used = who.fit | who.tune
    examples = LabelledScans(
        cached.subset(used),
        table["is_case"].to_numpy()[used],
        np.flatnonzero(who.fit[used]),
        np.flatnonzero(who.tune[used]),
        training,
        int(np.random.default_rng([seed, model]).integers(2**31)),
    )
    scorer = Scorer(weights.path, network, cache.recipe, per_slice)
    epochs = scorer.fit(examples, next(start.path.glob(WEIGHTS), None), progress.path)
    curve.write(pd.DataFrame(epochs).assign(model=model))


@step(image="imaging", size=Size.GPU)
def score_scans(
    cohort: In[Table],
    scans: In[Table],
    weights: dict[str, In[Folder]],
    cache: ScoredScans,
    logits: Out[Table],
    claim: Out[Record],
    *,
    network: Network,
    per_slice: bool,
    batch_size: int,
    validating: bool = False,
) -> None:
    """Predict every slice of each fold's held-out and test people, averaged over their eyes.

    When `validating`, it takes each fold's inner validation people instead.
    """
    from oculomics.studies.risk.networks import Networks

    networks = Networks([each.path for each in weights.values()], network, per_slice, cache.open())
    given = cohort.read(), scans.read(), batch_size, logits.path.parent
    # Nothing is reused, so that a training run's results never depend on what ran before it.
    logits.write(networks.predict(*given, validating=validating, keep=not validating))
    write_claim(claim, networks.logit_cache().storage, given[1]["digest"])


def scans_of(
    people: "pd.DataFrame", scans: Table, cache: DecodedScans
) -> "tuple[pd.DataFrame, Scans]":
    """The cohort's scans, as a table with `fold` and `is_case`, and in the cache."""
    from oculomics.studies.risk.networks import in_cache

    table = scans.read().merge(people[["participant_id", "fold", "is_case"]])
    return table, in_cache(table, cache.open())
