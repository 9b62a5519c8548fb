"""What the simulator plants comes back through the reader, and shows in the images."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from scipy import stats

from oculomics.release.discover import discover
from oculomics.simulation.options import Simulation
from oculomics.simulation.release import simulate
from oculomics.storage.local import digest_file
from oculomics.studies.embeddings.propose_phenome import propose_phenome
from tests.phenotypes import derive


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """As if everyone had been scanned at their first visit."""
    folder = tmp_path_factory.mktemp("links")
    simulate(folder / "data", Simulation(20_000, 0, scans=0, seed=5))
    release = discover(folder / "data", None, digest_file)
    found = derive(folder / "out", release, propose_phenome(release)[0])
    found.links = pd.read_parquet(folder / "data/truth/links.parquet").set_index("name")
    found.truth = pd.read_parquet(folder / "data/truth/people.parquet").set_index("participant_id")
    return found


def test_the_links_name_all_that_is_proposed(found):
    assert found.links["kind"].to_dict() == found.labels["kind"].to_dict()
    assert found.labels.groupby("family").size()[["heart", "brain", "metabolites"]].tolist() == [
        *(12, 33, 251)
    ]


def test_cox_models_recover_the_planted_hazard_ratios(found):
    diseases = found.links.query("kind == 'disease'").drop("G10")
    for key, link in diseases.iterrows():
        cause = link["cause"] if pd.notna(link["cause"]) else "gcipl"
        rows = pd.DataFrame({"t": found.times[key], "e": found.events[key]})
        fit = CoxPHFitter().fit(rows.join(found.truth[cause]).dropna(), "t", "e").summary.iloc[0]
        assert fit["coef"] == pytest.approx(link["effect"], abs=3.3 * fit["se(coef)"]), key
        assert fit["se(coef)"] < 0.025
    assert len(diseases) == 11
    assert 0 < found.events["G10"].sum() < 30


def test_the_rate_of_an_unlinked_disease_is_as_planted(found):
    """Ignoring deaths and losses would lower it, and ignoring the censoring date raise it."""
    unlinked = ["H33", "G20", "I48"]
    rate = found.events[unlinked].sum().sum() / found.times[unlinked].sum().sum()
    assert rate == pytest.approx(0.018, rel=0.035)


def test_traits_and_metabolites_have_their_planted_slopes(found):
    values, errors = found.traits.join(found.metabolites), []
    for name, link in found.links.query("kind != 'disease'").dropna(subset="effect").iterrows():
        y = values[name].dropna()
        x = found.truth.loc[y.index, link["cause"] if pd.notna(link["cause"]) else "rnfl"]
        errors.append((stats.linregress(x, y / y.std()).slope - link["effect"]) * x.std())
        assert len(y) > 800
    assert len(errors) > 300
    assert np.abs(errors).max() < 0.11
