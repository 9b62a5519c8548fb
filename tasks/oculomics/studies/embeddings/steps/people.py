"""Who is studied, and what they and their embeddings are like."""

from oculomics.errors import BadInputError
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.step import Size, step

IMAGING_STAGES = ("with usable images (imaged)",)
ID = "participant_id"
ALWAYS_COMPARED = ("age", "sex", "ancestry")


@step(image="analysis")
def define_people(
    participants: In[Table],
    cases: In[Table],
    scans: dict[str, In[Table]],
    release_notes: In[Record],
    people: Out[Table],
    stages: AggregateOut[Record],
    *,
    ancestries: tuple[str, ...],
) -> None:
    """Keep the chosen ancestries, and find who has a usable image."""
    import pandas as pd

    from oculomics.cohort import exclusions

    everyone = participants.read().drop(columns="is_case").merge(cases.read()).set_index(ID)
    everyone["is_case"] = everyone["is_case"] == 1
    rules = exclusions.entry_rules(everyone, ancestries, None, None)
    del rules["with a known outcome"]
    eligible, entry = exclusions.apply_in_turn(everyone["is_case"], rules)
    stages.write(exclusions.from_release(entry, release_notes.read()["withdrawn"]))
    imaged = pd.concat(table.read()[ID] for table in scans.values())
    table = everyone[["family_id", "is_case", *ALWAYS_COMPARED]].assign(
        is_eligible=eligible, timing=None, imaging_stage=everyone.index.isin(imaged).astype(int)
    )
    people.write(table.reset_index())


@step(image="analysis", size=Size.LARGE)
def describe_embeddings(
    everyone: In[Table],
    cohort: In[Table],
    participants: In[Table],
    members: Out[Table],
    standardised: Out[Table],
    checks: AggregateOut[Table],
    correlations: AggregateOut[Table],
    comparison: AggregateOut[Table],
    notes: AggregateOut[Record],
    *,
    names: tuple[str, ...],
    modality: str,
    min_people: int,
) -> None:
    """Check the cohort's embeddings, and compare the people who have one with those who do not."""
    from oculomics.association.normality import describe
    from oculomics.studies.embeddings import description

    splits = cohort.read()[[ID, "split"]]
    table = everyone.read().merge(splits)
    if len(table) < min_people:
        raise BadInputError(
            f"Only {len(table):,} of the cohort have a usable {modality} image of the left eye, "
            f"and the tests need {min_people}. Add images, or set `{modality}` to null."
        )
    values = table.set_index(ID).filter(regex=f"^{modality}_").astype(float)
    members.write(table)
    sd = values.std()
    standardised.write(((values - values.mean()) / sd.where(sd > 0, 1)).reset_index())
    checks.write(found := describe(values).rename(columns={"feature": "embedding"}))
    correlations.write(description.pairs(values))
    compared = [ID, *dict.fromkeys([*ALWAYS_COMPARED, *names])]
    known = participants.read()[compared].merge(splits[[ID]]).set_index(ID)
    comparison.write(description.imaged_against_others(known, values.index))
    notes.write({"warnings": description.warnings(found, modality)})
