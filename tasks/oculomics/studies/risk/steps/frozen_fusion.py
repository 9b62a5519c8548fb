"""A frozen version's learners, on this release's predictors."""

from typing import get_args

from oculomics.fusion.options import Learner
from oculomics.runtime import bundles
from oculomics.runtime.artifacts import AggregateOut, Folder, In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.scored import Scored
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.shelf import Versions


@step(image="analysis", size=Size.LARGE)
def apply_learners(
    chosen: In[Record],
    cohort: In[Table],
    predictors: dict[str, In[Table]],
    polygenic: In[Folder] | None,
    logits: dict[str, In[Table]],
    versions: Versions,
    scored: Out[Folder],
    details: AggregateOut[Folder],
    notes: AggregateOut[Record],
    *,
    populations: tuple[str, ...],
) -> None:
    """Turn slices into imaging scores and predictors into risk, fitting nothing."""
    if not (wanted := Choice.read(chosen)).name:
        notes.write({"warnings": wanted.warnings})
        return

    from oculomics.cohort.folds import routed
    from oculomics.cohort.split import shortage
    from oculomics.studies.risk import learners, slices
    from oculomics.studies.risk import passes as lining
    from oculomics.studies.risk.versions.handover import hand_over

    version, everyone = versions.shelf.open(wanted.name), cohort.read()
    people = routed(everyone, len(version.manifest.ledger))
    given = predictors | (bundles.read(polygenic.path) if polygenic else {})
    tables = {name: table.read() for name, table in given.items()}
    for arm, table in logits.items():
        described = Record(version.fetch(f"{arm}/{layout.AGGREGATION}")).read()
        aggregated = slices.apply(people, table.read(), arm, described)
        tables |= {arm: aggregated.scores} | ({"slice": aggregated.slices} if arm == "ids" else {})

    fused = {}
    for population in populations:
        is_member = people["population"] == population
        if shortage(everyone["fold"][is_member], everyone["is_case"][is_member]):
            continue  # The split has warned of it.
        passes = lining.passes_of(people[is_member])
        passes["is_test"] = passes["participant_id"].isin(
            people["participant_id"][people["split"] == "test"]
        )
        frames = lining.lined_up(passes, tables)
        for learner in get_args(Learner):
            described = Record(version.fetch(layout.fusion(population, learner))).read()
            models = learners.frozen(learner, described)
            own = learners.fuse(models, list(described), frames, passes, population, learner)
            fused[f"{population}_{learner}"] = own
        if not described:
            wanted = wanted.noting(
                f"{is_member.sum():,} {population.replace('_', ' ')} people have no scores, as "
                "the version was trained on too few of their kind. Retrain to score them."
            )

    # A newcomer is dealt to a relative's fold, and passes through models that the relative trained.
    is_uncounted = people["is_new"] & (people["split"] != "test")
    if is_uncounted.any():
        wanted = wanted.noting(
            "People who joined after training are scored by every fold. Those dealt to the test "
            f"set count in its metrics, and the other {is_uncounted.sum():,} count in none."
        )
    scores, shares = (
        {n: getattr(f, part) for n, f in fused.items()} for part in ("scores", "shares")
    )
    Scored(everyone[~is_uncounted], scores, shares, tables).save(scored.path)
    notes.write({"warnings": [*hand_over(version, details, is_fresh=False), *wanted.warnings]})
