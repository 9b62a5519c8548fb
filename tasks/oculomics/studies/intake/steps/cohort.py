"""Defining the cohort, and splitting it by the ledger."""

from dataclasses import dataclass

from oculomics.errors import BadInputError
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.step import step
from oculomics.studies.intake.ledger import Ledger

IMAGING_STAGES = ("with images", "with images of good quality", "with usable images (imaged)")
MAX_TORN_SHARE = 0.05


@dataclass(frozen=True)
class Rules:
    """The study's settings that decide who is in the cohort."""

    ancestries: tuple[str, ...]
    idps: tuple[str, ...]
    idp_quality_above: float | None
    modality: str | None
    scan_quality_above: float | None
    min_call_rate: float | None


@step(image="analysis")
def define_cohort(
    participants: In[Table],
    cases: In[Table],
    evidence: In[Table],
    measures: In[Table],
    listed_scans: In[Table],
    scans: In[Table] | None,
    call_rates: In[Table] | None,
    release_notes: In[Record],
    people: Out[Table],
    idps: Out[Table],
    stages: AggregateOut[Record],
    *,
    rules: Rules,
) -> None:
    """Apply the exclusions in turn, and find who is imaged and when each case was diagnosed."""
    import pandas as pd

    from oculomics.cohort import exclusions
    from oculomics.cohort.outcome import time_cases

    everyone = participants.read().drop(columns="is_case").merge(cases.read())
    everyone = everyone.set_index("participant_id")
    rates = call_rates.read().set_index("participant_id")["call_rate"] if call_rates else None
    eligible, entry = exclusions.apply_in_turn(
        everyone["is_case"],
        exclusions.entry_rules(everyone, rules.ancestries, rates, rules.min_call_rate),
    )
    stages.write(exclusions.from_release(entry, release_notes.read()["withdrawn"]))

    listed = listed_scans.read().query("modality == @rules.modality")
    usable = scans.read() if scans else listed.iloc[:0]
    visit = usable.groupby("participant_id")[["visit", "date"]].first()
    chosen = exclusions.select_measures(
        measures.read(), list(rules.idps), rules.idp_quality_above, visit["visit"]
    )
    good = exclusions.select_scans(listed, rules.scan_quality_above)
    having = [listed, good, usable] if scans else [chosen] * 3
    imaged_on = (visit if scans else chosen.set_index("participant_id"))["date"]
    index_date = pd.concat([imaged_on, everyone["visit_date"].drop(imaged_on.index)])
    table = everyone[["family_id", "age", "sex", "ancestry"]].assign(
        is_eligible=eligible,
        is_case=everyone["is_case"] == 1,
        timing=time_cases(evidence.read(), index_date),
        imaging_stage=sum(everyone.index.isin(table["participant_id"]) for table in having),
    )
    people.write(table.reset_index())
    idps.write(chosen.drop(columns="date"))


@step(image="analysis")
def assign_split(
    people: In[Table],
    stages: In[Record],
    kinship: In[Table],
    inferred_kinship: In[Table] | None,
    scans: dict[str, In[Table]],
    ledger: Ledger,
    cohort: Out[Table],
    split: Out[Table],
    dealt: Out[Table],
    flow: AggregateOut[Table],
    notes: AggregateOut[Record],
    *,
    imaging_stages: tuple[str, ...],
    needs_cases: bool,
    seed: int,
) -> None:
    """Deal newcomers to the test set or a fold, keeping relatives and shared images together."""
    import numpy as np
    import pandas as pd

    from oculomics.cohort import split as splitting
    from oculomics.cohort.exclusions import count_stage
    from oculomics.cohort.folds import TEST

    table = people.read()
    pairs = pd.concat([pairs.read() for pairs in (kinship, inferred_kinship) if pairs])
    shared = [(table, "family_id"), *((each.read(), "pixels") for each in scans.values())]
    table["group"] = splitting.find_groups(table["participant_id"], pairs, shared)
    is_imaged = table["imaging_stage"] >= max(1, len(imaging_stages))
    table["population"] = np.where(is_imaged, "imaged", "not_imaged")
    table["stratum"] = 4 * table["is_eligible"] + 2 * is_imaged + table["is_case"]
    main = "imaged" if imaging_stages else "not_imaged"

    def kept() -> pd.DataFrame:
        return table[table["is_eligible"] & table["fold"].notna()].astype({"fold": "int64"})

    def shortage(population: str) -> str | None:
        members = kept().query("population == @population")
        return splitting.shortage(members["fold"], members["is_case"] if needs_cases else None)

    while True:
        batches = ledger.read()
        rng = np.random.default_rng([seed, len(batches)])
        added, table["fold"] = splitting.deal(table, batches, rng)
        if (torn := int(table["is_eligible"].sum()) - len(kept())) > MAX_TORN_SHARE * len(table):
            raise BadInputError(
                f"{torn:,} people are linked to someone whom the ledger has in another fold. If "
                "this is a different cohort with the same ids, change `cohort` in release.yaml."
            )
        if cause := shortage(main):
            left = "; ".join(f"{row['n']:,} {row['stage']}" for row in stages.read())
            raise BadInputError(
                f"The cohort's {main} people include {cause}. Add participants, loosen the "
                f"exclusions, or drop a modality that few people have. (People: {left}.)"
            )
        if added.empty:
            break
        # Whoever wins the race to write the next batch, it is read back and dealt around.
        ledger.add(len(batches) + 1, added)

    members = kept()
    rows = [*stages.read(), count_stage("in the cohort", members["is_case"])]
    for reached, stage in enumerate(imaging_stages, 1):
        rows.append(count_stage(stage, members["is_case"][members["imaging_stage"] >= reached]))
    counts = pd.DataFrame(rows).astype({"n_cases": "Int64"})
    if not needs_cases:
        counts.loc[:, "n_cases"] = pd.NA
    flow.write(counts.assign(position=counts.index + 1))
    warnings = []
    if torn:
        warnings.append(f"{torn:,} people were set aside, as new links tie them to another fold.")
    if needs_cases and (members["population"] != main).any() and (cause := shortage("not_imaged")):
        warnings.append(f"People without images have no scores, as they include {cause}.")
    notes.write({"warnings": warnings})
    members["split"] = np.where(members["fold"] == TEST, "test", "development")
    numbered = pd.concat(batch.assign(number=n) for n, batch in enumerate(batches, 1))
    members["ledger_batch"] = members["participant_id"].map(
        numbered.set_index("participant_id")["number"]
    )
    described = ["population", "is_case", "timing", "age", "sex", "ancestry"]
    cohort.write(members[["participant_id", "split", "fold", "ledger_batch", *described]])
    # Whatever the study excludes, so that studies of one cohort can share what they fit to images.
    dealt.write(table[["participant_id", "fold"]].dropna().astype({"fold": "int64"}))
    # Without labels, so that a changed outcome leaves LD and ancestry cached.
    split.write(
        members[["participant_id", "fold"]].assign(is_unrelated=~members["group"].duplicated())
    )
