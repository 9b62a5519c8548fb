from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from oculomics.analyses.gwas import gwas
from oculomics.analyses.ldpred import ldpred
from oculomics.analyses.score import score
from oculomics.errors import BadInputError
from oculomics.genetics.matching import COMPLEMENT
from oculomics.genetics.options import Ldpred
from oculomics.simulation.genome import FOLDER
from oculomics.simulation.options import Simulation
from oculomics.simulation.release import simulate
from tests.genotypes import write_people

QUICK = Ldpred("auto", auto_chains=4, auto_burn_in=50, auto_sweeps=50)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A GWAS of 3,000 people in both formats. Another 1,000 are left to tune and to test on."""
    folder = tmp_path_factory.mktemp("ldpred")
    simulate(folder / "data", Simulation(4000, 1200, scans=0, seed=5, chromosomes=2))
    truth = pd.read_parquet(folder / "data/truth/people.parquet").query("trouble == ''")
    truth = truth.set_index("participant_id")
    files = {
        name: write_people(folder / f"{name}.tsv", truth[columns][rows], truth.index[rows])
        for name, columns, rows in (
            ("traits", ["rnfl", "gcipl"], slice(3000)),
            ("tuning", ["rnfl", "gcipl"], slice(3000, 3400)),
            ("covariates", ["age", "ancestry"], slice(None)),
        )
    }
    beds = sorted((folder / "data" / FOLDER).glob("*.bed"))
    for kind in "parquet", "gwas-ssf":
        gwas(beds, files["traits"], folder / kind, covariates=files["covariates"], file_format=kind)
    return SimpleNamespace(folder=folder, beds=beds, new=truth[3400:], **files)


def accuracy(trained, weights, trait="rnfl"):
    sums = score(trained.beds, [weights], weights.with_name("s.tsv")).set_index("participant_id")
    return sums.iloc[:, 0].corr(trained.new[f"genetic_{trait}"])


def test_statistics_become_weights_that_predict_new_people(trained, project):
    references = [part for bed in trained.beds for part in ("--reference", bed)]
    said = project.call(
        *("ldpred", "--sumstats", trained.folder / "gwas-ssf/rnfl.tsv.gz", *references),
        *("--build", "GRCh37", "--out", "w.txt.gz"),
    ).stdout
    weights = pd.read_table(project.folder / "w.txt.gz", comment="#")
    assert "rnfl: h2 = " in said
    assert list(weights)[:3] == ["rsID", "chr_name", "chr_position"]
    assert accuracy(trained, project.folder / "w.txt.gz") > 0.9
    with pytest.raises(BadInputError, match="is on GRCh37"):
        score(trained.beds, [project.folder / "w.txt.gz"], project.folder / "s", build="GRCh38")


def test_every_trait_of_a_gwas_gets_a_file_and_a_tuned_grid_beats_the_dense_model(
    trained, tmp_path
):
    folder, tuned = [trained.folder / "parquet"], {"tuning": trained.tuning}
    ldpred(folder, trained.beds, tmp_path / "grid", options=Ldpred("grid"), **tuned)
    ldpred(folder, trained.beds, tmp_path / "dense", options=Ldpred("infinitesimal"))
    for trait in "rnfl", "gcipl":
        grid, dense = (
            accuracy(trained, tmp_path / f"{n}/{trait}.txt", trait) for n in ("grid", "dense")
        )
        assert grid > dense > 0.7
    with pytest.raises(BadInputError, match="needs people to choose p on"):
        ldpred(folder, trained.beds, tmp_path / "grid", options=Ldpred("grid"))


def fit(trained, table, folder, **options):
    table.to_csv(folder / "stats.tsv", sep="\t", index=False)
    ldpred([folder / "stats.tsv"], trained.beds, folder / "w.txt", options=QUICK, **options)
    return pd.read_table(folder / "w.txt", comment="#", index_col="rsID")


@pytest.fixture
def table(trained):
    return pd.read_table(trained.folder / "gwas-ssf/rnfl.tsv.gz")


def test_the_allele_and_strand_that_a_file_counts_change_no_weight(trained, table, tmp_path):
    plain, alleles = fit(trained, table, tmp_path), ["effect_allele", "other_allele"]
    odd = table.index[::2]
    table.loc[odd, alleles] = table.loc[odd, alleles[::-1]].to_numpy()
    table.loc[odd, "beta"] *= -1
    table.loc[odd, "effect_allele_frequency"] = 1 - table["effect_allele_frequency"]
    table.loc[::3, alleles] = table.loc[::3, alleles].map(COMPLEMENT.get)
    pd.testing.assert_frame_equal(fit(trained, table[::-1], tmp_path), plain)


def test_results_that_do_not_fit_the_reference_get_no_weight(trained, table, tmp_path):
    bad = table.query("0.2 < effect_allele_frequency < 0.3").index[:4]
    table.loc[bad[0], "standard_error"] *= 3
    table.loc[bad[1], "standard_error"] /= 3
    table.loc[bad[2], "effect_allele_frequency"] = 0.75
    table.loc[bad[3], ["n", "standard_error"]] = 750, 2 * table["standard_error"][bad[3]]
    weights = fit(trained, table, tmp_path)
    assert not table["rsid"][bad].isin(weights.index).any()
    assert len(weights) > 0.95 * len(table)
    with pytest.raises(BadInputError, match="do not fit the reference"):
        fit(
            trained,
            table.assign(effect_allele_frequency=1 - table["effect_allele_frequency"]),
            tmp_path,
        )


def test_a_list_restricts_the_variants_and_missing_sizes_must_be_given(trained, table, tmp_path):
    table["rsid"][::2].to_csv(tmp_path / "list", index=False, header=False)
    with pytest.raises(BadInputError, match="lacks sample sizes"):
        fit(trained, table.drop(columns="n"), tmp_path)
    weights = fit(
        trained, table.drop(columns="n"), tmp_path, n=3000, variant_list=tmp_path / "list"
    )
    assert len(weights) > 500
    assert weights.index.isin(table["rsid"][::2]).all()
    with pytest.raises(BadInputError, match="genome builds differ"):
        fit(trained, table.assign(base_pair_location=table["base_pair_location"] + 1), tmp_path)


def test_real_height_statistics_give_stable_weights_or_a_refusal(reference, tmp_path):
    folder = reference / "genetics/magenpy"
    inputs = [folder / "ukb_height_chr22.fastGWA.gz"], [folder / "1000G_eur_chr22"]
    for seed in 1, 2:
        ldpred(*inputs, tmp_path / f"{seed}.txt", seed=seed)
    sums = score(inputs[1], [tmp_path / "1.txt", tmp_path / "2.txt"], tmp_path / "s.tsv")
    assert np.corrcoef(sums.iloc[:, 1:].T)[0, 1] > 0.98
    with pytest.raises(BadInputError, match="LDpred diverged"):
        ldpred(*inputs, tmp_path / "w.txt", options=Ldpred("grid", p=(1e-4,)))
    assert not (tmp_path / "w.txt").exists()
