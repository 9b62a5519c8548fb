from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oculomics.analyses.gwas import gwas
from oculomics.analyses.heritability import heritability
from oculomics.errors import BadInputError
from oculomics.genetics.ldsc_options import Ldsc
from oculomics.genetics.options import Gwas
from tests.genotypes import draw_calls, variant_table, write_genotypes, write_people

ESTIMATES = ["h2", "h2_se", "intercept", "intercept_se"]
LDSC_NAMES = {"chromosome": "CHR", "rsid": "SNP", "position": "BP", "score": "L2", "z": "Z"}
LDSC_NAMES |= {"effect_allele": "A1", "other_allele": "A2", "n": "N"}
SCORES, MUNGED = ["CHR", "SNP", "BP", "L2"], ["SNP", "A1", "A2", "Z", "N"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Its scores are in `ld`, and its statistics in `a.sumstats.gz`."""
    monkeypatch.chdir(tmp_path)
    rng, table = np.random.default_rng(0), variant_table(1_500, chromosomes=2)
    table["score"], table["n"] = 1 + rng.gamma(2, 5, 1_500), rng.integers(400, 600, 1_500)
    table["z"] = rng.normal(size=1_500) * np.sqrt(1 + 0.1 * table["score"])
    table = table.rename(columns=LDSC_NAMES)
    write(table[SCORES], "ld.l2.ldscore")
    write(table[MUNGED], "a.sumstats.gz")
    (tmp_path / "ld.l2.M_5_50").write_text("1500\n")
    return table


def write(table, name, sep="\t", **options):
    table.to_csv(name, sep=sep, index=False, **options)


def run(name="a.sumstats.gz", ld="ld", **more):
    given = {"ld_scores": Path(ld), "options": Ldsc()} | more
    return heritability([Path(name)], Path("h2.tsv"), **given)[0].iloc[0, 1:-1].tolist()


def test_the_command_matches_ldsc(project, reference):
    folder = reference / "genetics/ldsc/simulate_test"
    h2, rg = (pd.read_table(folder / f"expected_{name}.tsv") for name in ("h2", "rg"))
    project.call(
        "heritability", *(f"--sumstats={folder / name}" for name in h2["file"]),
        *(f"--against={folder / name}" for name in rg["p2"]),
        "--ld-scores", folder / "ldscore/oneld_onefile", "--weights", folder / "ldscore/w",
        "--out", "h2.tsv", "--correlations-out", "rg.tsv",
    )  # fmt: skip
    found = pd.read_table(project.folder / "h2.tsv")
    np.testing.assert_allclose(found[ESTIMATES], h2[ESTIMATES], rtol=0, atol=1e-4)
    found = pd.read_table(project.folder / "rg.tsv", index_col=["trait", "other"])
    found = found.loc[[(str(folder / a), str(folder / b)) for a, b in rg[["p1", "p2"]].to_numpy()]]
    expected = rg[["rg", "se", "gcov_int"]]
    np.testing.assert_allclose(found[["rg", "rg_se", "intercept"]], expected, rtol=0, atol=1e-4)


def test_real_height_statistics_run_on_scores_from_a_panel(reference, tmp_path):
    folder = reference / "genetics/magenpy"
    height, panel = [folder / "ukb_height_chr22.fastGWA.gz"], [folder / "1000G_eur_chr22"]
    h2, rg = heritability(
        height, tmp_path / "h2.tsv", options=Ldsc(), reference=panel,
        against=height, correlations_out=tmp_path / "rg.tsv",
    )  # fmt: skip
    # What ldsc 2.0.1 gives, with scores of its own from this panel.
    assert h2.loc[0, ESTIMATES[:2]].tolist() == pytest.approx([0.0047, 0.0007], abs=1e-4)
    assert h2.loc[0, ESTIMATES[2:]].tolist() == pytest.approx([1.2491, 0.152], abs=0.02)
    assert rg["rg"][0] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("prefix", ["parts/", "parts/chr", "parts/chr@.eur"])
def test_scores_may_come_by_chromosome_with_either_count(table, prefix):
    Path("parts").mkdir()
    for number, part in table.groupby("CHR"):
        stem = prefix.replace("@", str(number)) if "@" in prefix else f"{prefix}{number}"
        write(part[SCORES].assign(CM=0.5, MAF=0.2)[::-1], f"{stem}.l2.ldscore.gz")
        Path(f"{stem}.l2.M").write_text(f"{500 * number}\n")
    assert run(ld=prefix) == run() == run(ld="ld.l2.ldscore")


def test_every_layout_of_statistics_gives_the_same_result(table):
    write(table[MUNGED][::-1], "quoted.csv", ",", quoting=2)
    write(table[MUNGED], "spaces.txt", " ")
    write(pd.concat([table[MUNGED], pd.DataFrame({"SNP": ["rs3"]})]), "merged.sumstats")
    usual = table.drop(columns=["Z", "SNP"]).assign(BETA=table["Z"] / 8, SE=1 / 8)
    write(usual, "by_position.tsv")
    for name in "quoted.csv", "spaces.txt", "merged.sumstats", "by_position.tsv":
        assert run(name) == pytest.approx(run(), rel=1e-5)


def test_lists_weights_and_either_layouts_filters_drop_the_same_variants(table):
    row = table.index % 10
    table = table.assign(INFO=np.where(row == 0, 0.8, 1), FRQ=np.where(row == 1, 0.995, 0.3))
    write(table, "z.tsv")
    write(table.assign(BETA=table["Z"], SE=1), "beta.tsv")
    write(table.loc[row > 1, ["SNP", "A1", "A2"]], "w_hm3.snplist")
    write(table.loc[row > 1, SCORES][::-1], "w.l2.ldscore")
    expected = run(variant_list=Path("w_hm3.snplist"))
    assert expected[-1] == 1_200
    for found in run("z.tsv"), run("beta.tsv"), run(weights=Path("w")):
        assert found == pytest.approx(expected, rel=1e-5)


def test_a_folder_from_gwas_gives_what_its_traits_files_give(tmp_path):
    rng = np.random.default_rng(1)
    calls = np.repeat(draw_calls(rng, 300, 200), rng.integers(1, 6, 300), axis=0)
    write_genotypes(tmp_path / "g", calls, 2)
    traits = write_people(tmp_path / "t.tsv", {name: rng.normal(size=200) for name in "ab"})
    panel, found = [tmp_path / "g"], []
    for kind, names in ("parquet", [""]), ("gwas-ssf", ["a.tsv.gz", "b.tsv.gz"]):
        gwas(panel, traits, tmp_path / kind, options=Gwas(), file_format=kind)
        paths = [tmp_path / kind / name for name in names]
        found.append(heritability(paths, tmp_path / "h2.tsv", options=Ldsc(), reference=panel)[0])
    assert found[0]["trait"].tolist() == ["a", "b"]
    np.testing.assert_allclose(found[0][ESTIMATES], found[1][ESTIMATES], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t[MUNGED][:300], "shares only 300 usable variants with the LD scores"),
        (lambda t: t[MUNGED][:0], "shares only 0 usable"),
        (lambda t: t[MUNGED].assign(SNP=None), "same kind of id"),
        (lambda t: t.assign(CHR=9, SNP="x"), "shares only 0 usable"),
        (lambda t: t.assign(BP=t["BP"] + 1), "genome builds differ"),
        (lambda t: t[MUNGED].assign(SNP="AX-" + t["SNP"]), "same kind of id"),
        (lambda t: t[MUNGED[:-1]], "lacks sample sizes"),
        (lambda t: t[MUNGED].assign(Z="high"), "column z: 1,500 cells are not numbers"),
        (lambda t: t[MUNGED].assign(Z=9), "too few chi-squareds under 30"),
        (lambda t: t.assign(FRQ=30), "frequencies outside 0 to 1"),
    ],
)
def test_bad_statistics_are_refused_and_nothing_is_written(table, change, said):
    write(change(table), "bad.tsv")
    with pytest.raises(BadInputError, match=said):
        run("bad.tsv")
    assert not Path("h2.tsv").exists()


def test_a_sample_size_that_makes_h2_impossible_draws_a_warning(table, caplog):
    run()
    assert "well over 1" not in caplog.text
    assert run(n=5)[0] > 10
    assert "well over 1" in caplog.text


def test_bad_scores_and_pairs_are_refused(table):
    write(table[SCORES].assign(codingL2=1), "two.l2.ldscore")
    write(table[SCORES].assign(L2=3), "flat.l2.ldscore")
    Path("flat.l2.M").write_text("1500")
    write(table[SCORES].assign(SNP="x" + table["SNP"]), "alien.l2.ldscore")
    write(table[SCORES][:0], "empty.l2.ldscore")
    Path("empty.l2.M").write_text("1500")
    write(table[MUNGED][:800], "start.tsv")
    write(table[MUNGED][700:], "end.tsv")
    for more, said in (
        ({"ld": "two"}, "not partitioned"),
        ({"ld": "flat"}, "do not vary"),
        ({"ld": "empty"}, "shares only 0"),
        ({"ld": "absent"}, "There is no absent.l2.ldscore"),
        ({"ld": "alien"}, "lacks a .l2.M_5_50"),
        ({"weights": Path("alien")}, "alien names only 0"),
        ({"against": [Path("end.tsv")]}, "--correlations-out"),
        ({"against": [Path("end.tsv")], "correlations_out": Path("rg.tsv")}, "only 100 .* end.tsv"),
    ):
        with pytest.raises(BadInputError, match=said):
            run("start.tsv", **more)
