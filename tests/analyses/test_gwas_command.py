import shutil

import numpy as np
import pandas as pd
import pytest

from oculomics.analyses import engines
from oculomics.analyses.gwas import gwas
from oculomics.errors import BadInputError
from oculomics.genetics.genotypes import write_pgen
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.options import Gwas
from oculomics.genetics.traits import Traits
from oculomics.release.sumstats import read_sumstats
from oculomics.release.traits import read_covariates, read_traits
from tests.genotypes import draw_calls, gathered, write_genotypes, write_people

needs_regenie = pytest.mark.skipif(not shutil.which("regenie"), reason="REGENIE is not on PATH")


def regenie_z(path):
    table = pd.read_table(path, sep=" ", dtype={"ALLELE1": str})
    return table.assign(z=np.sign(table["BETA"]) * np.sqrt(table["CHISQ"]))


@pytest.mark.parametrize(("table", "kind"), [("quantitative", "qt"), ("binary", "bt")])
def test_the_two_step_model_agrees_with_regenies_stored_results(reference, project, table, kind):
    folder = reference / "genetics/regenie_reference"
    project.call(
        *("gwas", "--genotypes", folder / "g", "--phenotypes", folder / f"{table}.tsv"),
        *("--covariates", folder / "covariates.tsv", "--model", "two-step", "--block-size", 200),
        *("--format", "gwas-ssf", "--out", "out"),
    )
    for stored in folder.glob(f"{kind}_*.regenie.gz"):
        theirs = regenie_z(stored)
        ours = pd.read_table(project.folder / f"out/{stored.name[3:5]}.tsv.gz")
        assert ours["effect_allele"].tolist() == theirs["ALLELE1"].tolist()
        assert ours["n"].tolist() == theirs["N"].tolist()
        np.testing.assert_allclose(ours["effect_allele_frequency"], theirs["A1FREQ"], atol=1e-5)
        assert np.corrcoef(ours["beta"] / ours["standard_error"], theirs["z"])[0, 1] > 0.999
        # REGENIE takes the covariates out over everyone, even for a trait that some people lack.
        assert np.polyfit(ours["beta"], theirs["BETA"], 1)[0] == pytest.approx(1, abs=0.04)
        np.testing.assert_allclose(
            -np.log10(ours["p_value"]), ours["neg_log_10_p_value"], atol=1e-6
        )
    assert len(list((project.folder / "out").iterdir())) == 2


def test_regenies_published_firth_example_is_reproduced(reference, tmp_path):
    folder = reference / "genetics/regenie"
    removed = (folder / "fid_iid_to_remove.txt").read_text().split()
    values = read_traits(folder / "phenotype_bin.txt").drop(index=removed)
    people = pd.Series(values.index)
    covariates = read_covariates(folder / "covariates.txt").loc[people].to_numpy()
    traits = Traits(values.to_numpy(), np.ones(2, bool), covariates)
    (array,), (imputed,) = (
        [view.of_people(people) for view in open_chromosomes([folder / name], tmp_path)]
        for name in ("example.bed", "example.bgen")
    )
    kept = ~array.variants["rsid"].isin((folder / "snplist_rm.txt").read_text().split())
    options = Gwas("two-step", block_size=100)
    engines.fit_first_step([array[kept.to_numpy()]], traits, options, tmp_path)
    ours = gathered(engines.associate([imputed], traits, options, tmp_path))
    theirs = regenie_z(folder / "example.test_bin_out_firth_Y1.regenie")
    sign = np.where(imputed.variants["effect_allele"] == theirs["ALLELE1"], 1, -1)
    assert np.corrcoef(sign * ours.z[:, 0], theirs["z"])[0, 1] > 0.999
    np.testing.assert_allclose(sign * ours.beta[:, 0], theirs["BETA"], atol=0.02)


def test_regenies_stored_output_is_read(reference):
    for path in (reference / "genetics").glob("*/*.regenie*"):
        ours, theirs = read_sumstats(path), pd.read_table(path, sep=r"\s+", dtype=str)
        names = {"beta": "BETA", "se": "SE", "n": "N", "frequency": "A1FREQ", "position": "GENPOS"}
        np.testing.assert_allclose(ours[list(names)], theirs[list(names.values())].astype(float))
        assert ours["effect_allele"].tolist() == theirs["ALLELE1"].tolist()
    assert len(ours) >= 1000


@pytest.fixture
def inputs(tmp_path):
    """Dosages, and a quantitative, a binary and a counted trait that variant 3 raises."""
    rng = np.random.default_rng(0)
    calls = draw_calls(rng, 400, 1500, frequencies=(0.2, 0.8))
    calls[7] = np.arange(1500) < 3
    write_genotypes(tmp_path / "my genes", np.abs(calls - 0.1 * (calls > 0)), 2, "dosage")
    site = rng.choice(["north", "south", "east"], 1500)
    liability = 0.4 * calls[3] + (site == "east") + rng.normal(size=(3, 1500))
    traits = {"Height (cm)": 170 + 5 * liability[0], "ill": 1 * (liability[1] > 1)}
    traits["Height (cm)"][:50] = np.nan
    traits["visits"] = np.digitize(liability[2], [0, 1])
    return {
        "genotypes": [tmp_path / "my genes"],
        "phenotypes": write_people(tmp_path / "traits.tsv", traits),
        "covariates": write_people(tmp_path / "c.tsv", {"site": site, "a": rng.normal(size=1500)}),
    }


@pytest.mark.parametrize(
    ("engine", "model"),
    [
        ("plink2", "single-step"),
        pytest.param("regenie", "single-step", marks=needs_regenie),
        pytest.param("regenie", "two-step", marks=needs_regenie),
    ],
)
def test_another_engine_fills_the_same_tables(inputs, tmp_path, engine, model):
    for name in "builtin", engine:
        options = Gwas(model, name, rank_normalise=engine == "regenie", block_size=100)
        gwas(**inputs, out=tmp_path / f"by {name}", options=options)
    ours, theirs = (pd.read_parquet(tmp_path / f"by {name}") for name in ("builtin", engine))
    pd.testing.assert_frame_equal(ours.isna()[:7], theirs.isna()[:7])
    for trait in "Height (cm)", "ill", "visits":
        assert theirs[f"{trait}:neg_log_10_p_value"].idxmax() == 3
        assert theirs[f"{trait}:beta"][3] > 0
        assert np.isnan([ours[f"{trait}:beta"][7], theirs[f"{trait}:beta"][7]]).all()
    a, b = (table.iloc[:, 5:].drop(index=7) for table in (ours, theirs))
    assert ((a - b).abs().max() < 0.05 * a.abs().max()).all()


def test_rows_in_any_order_and_strangers_change_nothing(inputs, tmp_path):
    gwas(**inputs, out=tmp_path / "plain")
    table = pd.read_table(inputs["phenotypes"]).sample(frac=1, random_state=0)
    table.loc[-1] = "stranger", 1, 1, 1
    table.assign(ill=table["ill"].map({0: "no", 1: "Yes"})).to_parquet(tmp_path / "t.parquet")
    gwas(**inputs | {"phenotypes": tmp_path / "t.parquet"}, out=tmp_path / "mixed")
    pd.testing.assert_frame_equal(*(pd.read_parquet(tmp_path / n) for n in ("plain", "mixed")))


def test_names_stay_inside_the_folder_and_tiny_p_values_keep_their_size(inputs, tmp_path):
    dosage = open_chromosomes(inputs["genotypes"], tmp_path)[0].read().dosages()[3]
    exact = dosage + np.random.default_rng(0).normal(0, 0.1, len(dosage))
    inputs["phenotypes"] = write_people(tmp_path / "t.tsv", {"../a/b": exact})
    gwas(**inputs, out=tmp_path / "out", file_format="gwas-ssf")
    (written,) = (tmp_path / "out").iterdir()
    hit = pd.read_table(written, dtype={"p_value": str}).loc[3]
    assert written.name == "_._a_b.tsv.gz"
    assert hit["neg_log_10_p_value"] > 400
    assert int(hit["p_value"].partition("e")[2]) == -np.ceil(hit["neg_log_10_p_value"])


@pytest.mark.parametrize(
    ("columns", "ids", "message"),
    [
        ({"t": np.ones(1500) * 3}, None, "the same value for everyone: t"),
        ({"t": np.arange(1500) < 4}, None, "under 10 cases or controls: t"),
        ({"t": [0.5, 0.7] + [np.nan] * 1498}, None, "values for fewer than 14"),
        ({"a": np.arange(1500)}, None, "the name of a covariate: a"),
        ({"t": np.arange(1500)}, range(1500), "Only 0 of the 1,500 sample ids"),
    ],
)
def test_a_table_that_cannot_be_tested_is_refused_and_nothing_is_written(
    inputs, tmp_path, columns, ids, message
):
    inputs["phenotypes"] = write_people(tmp_path / "t.tsv", columns, ids)
    with pytest.raises(BadInputError, match=message):
        gwas(**inputs, out=tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


def test_a_folder_never_mixes_analyses_or_loses_an_input(inputs, tmp_path):
    out, parts = tmp_path / "out", []
    for view in open_chromosomes(inputs["genotypes"], tmp_path):
        write_pgen([view], part := tmp_path / f"part{view.chromosome}")
        gwas(**inputs | {"genotypes": [part]}, out=out)
        parts.append(part)
    assert len(pd.read_parquet(out)) == 400
    with pytest.raises(BadInputError, match=r"chr2\.parquet is from other traits"):
        gwas(parts[:1], inputs["phenotypes"], out)
    pd.read_table(inputs["phenotypes"]).to_csv(table := tmp_path / "ill.tsv.gz", index=False)
    with pytest.raises(BadInputError, match="one of the inputs"):
        gwas(parts, table, tmp_path, file_format="gwas-ssf")


def test_a_trait_that_a_covariate_explains_is_named(inputs, tmp_path):
    copy = pd.read_table(inputs["covariates"])[["a"]].rename(columns={"a": "twin"})
    with pytest.raises(BadInputError, match="No variant could be tested for twin"):
        gwas(**inputs | {"phenotypes": write_people(tmp_path / "t", copy)}, out=tmp_path / "out")


def test_the_run_that_compiles_the_kernels_gives_the_same_bytes_as_later_ones(inputs, project):
    flags = "--genotypes", *inputs["genotypes"], "--phenotypes", inputs["phenotypes"]
    for out in "first", "later":
        cache = {"NUMBA_CACHE_DIR": str(project.folder / "kernels")}
        project.call("gwas", *flags, "--firth-below-p", 1, "--out", out, env=cache)
    first, later = (pd.read_parquet(project.folder / out) for out in ("first", "later"))
    pd.testing.assert_frame_equal(first, later, check_exact=True)
