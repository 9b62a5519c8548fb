"""Comparing architectures, and choosing the one that gives the IDS."""

import shutil
from typing import get_args

from oculomics.fusion.options import Boosting, Learner
from oculomics.runtime.artifacts import AggregateOut, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.features import PUBLISHED, narrowed

COMPARED = "ids", "prs+ids", PUBLISHED
"""The rows of the paper's table."""


@step(image="analysis")
def choose_architecture(
    cohort: In[Table],
    validation: dict[str, In[Table]],
    each_ids: dict[str, In[Table]],
    each_slices: dict[str, In[Table]],
    choice: ModelOut[Record],
    ids: Out[Table],
    slices: Out[Table],
) -> None:
    """Take the best mean AUC over the inner validation folds. A tie goes to the first listed."""
    import numpy as np

    from oculomics.evaluation.discrimination import Placements

    is_case, aucs = cohort.read().set_index("participant_id")["is_case"], {}
    for name, logits in validation.items():
        by_model = [
            Placements.of(
                own.filter(like="slice_").mean(axis=1).to_numpy(),
                is_case[own["participant_id"]].to_numpy(),
            ).cases.mean()
            for _, own in logits.read().groupby("model")
        ]
        aucs[name] = float(np.mean(by_model))
    best = max(aucs, key=aucs.__getitem__)
    choice.write({"architecture": best, "validation_auc": aucs})
    shutil.copyfile(each_ids[best].path, ids.path)
    shutil.copyfile(each_slices[best].path, slices.path)


@step(image="analysis", size=Size.LARGE)
def compare_architectures(
    cohort: In[Table],
    predictors: dict[str, In[Table]],
    each_ids: dict[str, In[Table]],
    choice: In[Record] | None,
    metrics: AggregateOut[Table],
    *,
    options: Boosting,
    seed: int,
) -> None:
    """Measure each architecture's IDS alone, with the PRS, and in the full model."""
    import pandas as pd

    from oculomics.studies.risk import learners, results
    from oculomics.studies.risk import passes as lining

    columns = ["architecture", "is_chosen", "validation_auc", *results.COLUMNS["model_metrics"][1:]]
    if not choice:
        metrics.write(pd.DataFrame(columns=columns))
        return
    people, chosen = cohort.read().query("population == 'imaged'"), choice.read()
    passes, tables = lining.passes_of(people), []
    others = {name: table.read() for name, table in predictors.items()}
    for architecture, ids in each_ids.items():
        frames, scores = lining.available(passes, others | {"ids": ids.read()}), []
        modelled = list(dict.fromkeys(narrowed(each, frames) for each in COMPARED))
        for learner in get_args(Learner):
            fit = learners.fitting(learner, options, seed)
            scores.append(learners.fuse(fit, modelled, frames, passes, "imaged", learner).scores)
        tables.append(
            results.evaluate(people, scores)["model_metrics"].assign(
                architecture=architecture,
                is_chosen=architecture == chosen["architecture"],
                validation_auc=chosen["validation_auc"][architecture],
            )
        )
    metrics.write(pd.concat(tables)[columns])
