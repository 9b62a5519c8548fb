"""A release's phenotypes, through the reader and the step, for scans that a test chooses."""

from types import SimpleNamespace

import pandas as pd

from oculomics.release.reader import read_tables
from oculomics.release.request import Request
from oculomics.studies.embeddings.steps.phenotypes import derive_phenotypes

ID = "participant_id"


def read(release, phenome, **request):
    problems = []
    reading = read_tables(release, phenome.added_to(Request(**request)), [], problems)
    return reading, [str(problem) for problem in problems]


def derive(folder, release, phenome, choose=lambda tables: tables["visits"], **request):
    """Each person's scan is their first row in what `choose` makes of the tables."""
    reading, problems = read(release, phenome, **request)
    assert problems == []
    folder.mkdir()
    ports = derive_phenotypes.inputs | derive_phenotypes.outputs
    files = {name: port.kind(folder / name) for name, port in ports.items()}
    day = release.censoring_date and str(release.censoring_date)
    files["findings"].write({"titles": reading.titles, "censoring_date": day})
    given = reading.tables | {"embeddings": choose(reading.tables).drop_duplicates(ID)}
    for name in derive_phenotypes.inputs.keys() - {"findings"}:
        files[name].write(given[name.removeprefix("all_")])
    derive_phenotypes.function(
        **files,
        trait_names=phenome.traits,
        metabolite_names=phenome.metabolites,
        diseases=phenome.diseases,
        needs_review=phenome.needs_review,
    )
    tables = {
        name: pd.read_parquet(files[name].path).set_index("name" if name == "labels" else ID)
        for name in derive_phenotypes.outputs.keys() - {"notes"}
    }
    return SimpleNamespace(**tables, warnings=" ".join(files["notes"].read()["warnings"]))
