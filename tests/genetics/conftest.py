from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.options import VariantQc
from oculomics.genetics.qc import import_chromosome
from oculomics.simulation.genome import FOLDER
from oculomics.simulation.options import Simulation
from oculomics.simulation.release import simulate
from tests.projects import bed_source


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """One chromosome with LD, three ancestries, relatives and missing calls, after QC."""
    folder = tmp_path_factory.mktemp("genetics")
    simulate(folder / "data", Simulation(4000, 3000, scans=0, seed=5, chromosomes=1))
    truth = pd.read_parquet(folder / "data/truth/people.parquet")
    truth = truth[truth["trouble"] == ""].reset_index(drop=True)
    bed = folder / "data" / FOLDER / "ukb22418_c1_b0_v2.bed"
    ids = truth["participant_id"]
    imported = import_chromosome(bed_source(bed), 1, ids, VariantQc(), folder / "g")
    genotypes = Genotypes.open(folder / "g", ids)
    calls = genotypes.read().dosages()
    covariates = pd.get_dummies(truth[["age", "is_male", "ancestry"]], drop_first=True)
    return SimpleNamespace(
        folder=folder,
        bed=bed,
        prefix=folder / "g",
        truth=truth,
        ids=ids,
        imported=imported,
        genotypes=genotypes,
        calls=np.where(calls < 0, np.nan, calls).astype(float),
        covariates=covariates.astype(float),
    )
