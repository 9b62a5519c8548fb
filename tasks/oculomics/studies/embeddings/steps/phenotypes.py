"""The release's phenotypes, as of each person's image."""

from oculomics.release.request import Disease
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.step import Size, step

ID = "participant_id"


@step(image="analysis", size=Size.LARGE)
def derive_phenotypes(
    embeddings: In[Table],
    participants: In[Table],
    visits: In[Table],
    all_traits: In[Table],
    all_metabolites: In[Table],
    diagnoses: In[Table],
    follow_up: In[Table],
    findings: In[Record],
    covariates: Out[Table],
    traits: Out[Table],
    metabolites: Out[Table],
    prevalent: Out[Table],
    times: Out[Table],
    events: Out[Table],
    labels: AggregateOut[Table],
    notes: AggregateOut[Record],
    *,
    trait_names: dict[str, tuple[str, ...]],
    metabolite_names: tuple[str, ...],
    diseases: dict[str, dict[str, Disease]],
    needs_review: bool,
) -> None:
    """Find each person's age, traits and diseases at their scan, and what befell them later."""
    import pandas as pd

    from oculomics.cohort import at_scan
    from oculomics.cohort.follow_up import end_of_follow_up, follow

    scans = pd.read_parquet(embeddings.path, columns=[ID, "visit", "date"]).set_index(ID)
    scans = scans.astype({"date": "datetime64[ms]"}).sort_index()
    people = participants.read().set_index(ID).reindex(scans.index)
    found, attended = findings.read(), visits.read()
    warnings = []

    def warn(count: int, sentence: str) -> None:
        if count:
            warnings.append(f"{count:,} {sentence}")

    sex = people["genetic_sex"].fillna(people["sex"])
    known = at_scan.age(attended, scans).to_frame("age")
    known["is_male"] = sex.map({"female": 0, "male": 1}).astype(float)
    for name, word in ("age", "age"), ("is_male", "sex"):
        if known[name].isna().all():
            del known[name]
            warnings.append(f"Nobody's {word} is known, so nothing is adjusted for it.")
        else:
            warn(known[name].isna().sum(), f"people have no known {word} to be adjusted for.")
    covariates.write(known.reset_index())
    traits.write(at_scan.nearest(all_traits.read(), attended, scans).reset_index())
    first_visit = scans.index[scans["visit"] == 0]
    measured = all_metabolites.read().set_index(ID).reindex(first_visit)
    metabolites.write(measured.reindex(scans.index).reset_index())

    listed = {key: d for family in diseases.values() for key, d in family.items()}
    dated = [key for key, disease in listed.items() if disease.is_dated]
    exits = follow_up.read().set_index(ID).reindex(scans.index)
    end = end_of_follow_up(exits, pd.Timestamp(found["censoring_date"]))
    course = follow(diagnoses.read(), scans["date"], end, listed=list(listed), dated=dated)
    for output, table in zip((prevalent, times, events), course, strict=True):
        output.write(table.reset_index())
    if dated:
        warn(
            scans["date"].isna().sum(),
            "people's images have no date, so their diagnoses cannot be timed.",
        )
        warn(
            (end <= scans["date"]).sum(),
            "people have no follow-up, as their image is no earlier than their death, their loss "
            "or the censoring date.",
        )
        warn(
            course.prevalent[dated][scans["date"].notna()].isna().any(axis=1).sum(),
            "people have a diagnosis with no date, and are left out of that disease's tests.",
        )
    if listed and needs_review:
        warnings.append("The lists of diseases have not been reviewed by a clinician.")

    titles = found["titles"]
    rows = [(n, "trait", family, titles[n]) for family, names in trait_names.items() for n in names]
    rows += [(name, "metabolite", "metabolites", titles[name]) for name in metabolite_names]
    rows += [
        (key, "disease", family, disease.name or key)
        for family, members in diseases.items()
        for key, disease in members.items()
    ]
    labels.write(pd.DataFrame(rows, columns=["name", "kind", "family", "title"], dtype="str"))
    notes.write({"warnings": warnings})
