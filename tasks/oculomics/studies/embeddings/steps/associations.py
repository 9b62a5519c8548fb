"""One modality's embeddings against traits, diseases and metabolites. Each is per SD."""

from typing import TYPE_CHECKING

from oculomics.association.options import Canonical, SparsePls
from oculomics.runtime.artifacts import AggregateOut, In, Record, Table
from oculomics.runtime.step import Size, step

if TYPE_CHECKING:
    import pandas as pd

SMALLEST_CLUSTER = 3


@step(image="analysis", size=Size.LARGE)
def scan_traits(
    embeddings: In[Table],
    covariates: In[Table],
    traits: In[Table],
    labels: In[Table],
    results: AggregateOut[Table],
    groups: AggregateOut[Table],
    *,
    outlier_sd: float | None,
    min_people: int,
    cluster_sizes: dict[str, int],
) -> None:
    """Correlate every embedding with every trait, and group each family's traits."""
    import pandas as pd

    from oculomics.association.clusters import group_traits
    from oculomics.association.pearson import pearson_scan

    values = _by_person(traits)
    found = pearson_scan(
        _by_person(embeddings), values, _adjusting(covariates), outlier_sd=outlier_sd,
        min_people=min_people,
    )  # fmt: skip
    results.write(found.assign(test="pearson"))
    rows = [
        (family, trait, number if number >= 0 else None)
        for family, own in labels.read().query("kind == 'trait'").groupby("family")["name"]
        for trait, number in group_traits(
            values[own.tolist()], cluster_sizes.get(str(family), SMALLEST_CLUSTER)
        ).items()
    ]
    table = pd.DataFrame(rows, columns=["family", "trait", "cluster"])
    groups.write(table.astype({"cluster": "Int64"}))


@step(image="analysis", size=Size.LARGE)
def scan_diseases(
    embeddings: In[Table],
    covariates: In[Table],
    prevalent: In[Table],
    times: In[Table],
    events: In[Table],
    results: AggregateOut[Table],
    *,
    min_per_group: int,
    alpha: float,
) -> None:
    """Welch's test for disease at the scan, and a Cox model for later disease."""
    import pandas as pd

    from oculomics.association.cox import check_hazards, cox_scan
    from oculomics.association.welch import welch_scan

    features = _by_person(embeddings)
    present = welch_scan(features, _by_person(prevalent), min_per_group=min_per_group)
    given = features, _by_person(times), _by_person(events), _adjusting(covariates)
    later = cox_scan(*given, min_per_group=min_per_group)
    # Every hit is among these, as an embedding's other tests only raise the bar.
    is_candidate = later["p_value"] * later.groupby("feature")["p_value"].transform("count") < alpha
    later["hazards_p"] = float("nan")
    if is_candidate.any():
        later.loc[is_candidate, "hazards_p"] = check_hazards(*given, later[is_candidate])
    results.write(pd.concat([present.assign(test="welch"), later.assign(test="cox")]))


@step(image="analysis", size=Size.LARGE)
def relate_metabolites(
    embeddings: In[Table],
    covariates: In[Table],
    metabolites: In[Table],
    modes: AggregateOut[Table],
    loadings: AggregateOut[Table],
    notes: AggregateOut[Record],
    *,
    cca: Canonical,
    sparse_pls: SparsePls,
    seed: int,
) -> None:
    """Find the modes that the embeddings share with the metabolome, by CCA and by sparse PLS."""
    import numpy as np
    import pandas as pd

    from oculomics.association.cca import canonical_modes
    from oculomics.association.spls import sparse_modes

    given = _by_person(embeddings), _by_person(metabolites), _adjusting(covariates)
    found = {
        "cca": canonical_modes(*given, cca, np.random.default_rng(seed)),
        "sparse_pls": sparse_modes(*given, sparse_pls, np.random.default_rng(seed)),
    }
    modes.write(pd.concat(own.modes.assign(method=name) for name, own in found.items()))
    table = pd.concat(own.loadings.assign(method=name) for name, own in found.items())
    loadings.write(table.assign(side=table["side"].map({"x": "embedding", "y": "metabolite"})))
    is_short = given[1].shape[1] > 0 and found["cca"].modes.empty
    warning = "Too few people have both an embedding and metabolites for a canonical correlation."
    notes.write({"warnings": [warning] * is_short})


def _by_person(table: Table) -> "pd.DataFrame":
    return table.read().set_index("participant_id")


def _adjusting(covariates: Table) -> "pd.DataFrame | None":
    return frame if (frame := _by_person(covariates)).shape[1] else None
