import numpy as np
import pandas as pd
import pytest

from oculomics.analyses.score import score
from oculomics.errors import BadInputError
from oculomics.genetics.opening import open_chromosomes
from oculomics.genetics.plink2 import plink2
from tests.genotypes import draw_calls, variant_table, write_genotypes, write_people


def write_weights(path, variants, header="", **columns):
    table = variants.rename(columns={"chromosome": "chr_name", "position": "chr_position"})
    path.write_text(header + table.assign(**columns).to_csv(sep="\t", index=False))
    return path


@pytest.mark.parametrize("kind", ["bed", "pgen", "dosage"])
def test_scores_equal_plink2s_with_missing_calls_and_swapped_alleles(project, kind):
    rng, folder = np.random.default_rng(0), project.folder
    values = draw_calls(rng, 3000, 700, missing=0.03)
    values = np.abs(values - 0.3 * rng.random(values.shape)) if kind == "dosage" else values
    variants = variant_table(3000, 3, ["AG", "CT", "AT"])
    path = write_genotypes(folder / "g", values, kind=kind, variants=variants).path
    alleles, expected = ["effect_allele", "other_allele"], []
    for name, rows in ("z", variants.sample(2000, random_state=0)), ("a", variants[:100].copy()):
        rows.loc[rows.index[::3], alleles] = rows.loc[rows.index[::3], alleles[::-1]].to_numpy()
        file = write_weights(folder / f"{name}.txt", rows, effect_weight=rng.random(len(rows)))
        flags = "--score", file, 3, 5, 7, "header", "cols=scoresums"
        plink2("--pfile", folder / "g", *flags, out=folder / "p", doing="testing")
        expected.append(pd.read_table(folder / "p.sscore")["SCORE1_SUM"])
    said = project.call(
        "score", "--genotypes", path, "--weights", "z.txt", "--weights", "a.txt", "--out", "s.tsv"
    ).stdout
    ours = pd.read_table(folder / "s.tsv")
    assert list(ours) == ["participant_id", "z", "a"]
    assert "2,000 matched, 667 of those with alleles swapped" in said
    for name, theirs in zip("za", expected, strict=True):
        # plink2 prints six digits, which alone can be 1e-4 of the SD when every weight is positive.
        rounding = 0.5 * 10 ** (np.floor(np.log10(theirs.max())) - 5)
        assert (ours[name] - theirs).abs().max() < rounding + 2e-5 * theirs.std()


@pytest.fixture
def small(tmp_path):
    calls = draw_calls(np.random.default_rng(0), 20, 200)
    return write_genotypes(tmp_path / "g", calls).variants, calls


def test_dominant_recessive_and_per_dosage_weights(small, tmp_path):
    variants, calls = small
    swapped = variants.rename(
        columns={"effect_allele": "other_allele", "other_allele": "effect_allele"}
    )
    weights = {f"dosage_{n}_weight": weight for n, weight in enumerate([0.5, -1, 4])}
    files = [
        write_weights(tmp_path / "d", variants, effect_weight=2, is_dominant="True"),
        write_weights(tmp_path / "r", swapped, effect_weight=2, is_recessive="TRUE"),
        write_weights(tmp_path / "n", swapped, **weights),
    ]
    ours = score([tmp_path / "g"], files, tmp_path / "s.tsv")
    expected = 2 * (calls > 0), 2 * (calls == 0), np.take([4, -1, 0.5], calls.astype(int))
    np.testing.assert_allclose(ours[["d", "r", "n"]].T, np.sum(expected, axis=1), atol=1e-5)


def test_one_file_may_hold_several_scores_and_names_stay_text(small, tmp_path):
    variants, calls = small
    files = [
        write_weights(tmp_path / "a", variants, effect_weight=1, accession=["x", "y"] * 10),
        write_weights(tmp_path / "b", variants, effect_weight_x=1, effect_weight_Z=2),
        write_weights(tmp_path / "c", variants, "#pgs_id==SUM(A1)\n", effect_weight=1),
    ]
    score([tmp_path / "g"], files, tmp_path / "s.tsv")
    ours = pd.read_table(tmp_path / "s.tsv", index_col=0)
    assert list(ours) == ["x", "y", "x_2", "Z", "'=SUM(A1)"]
    np.testing.assert_allclose(
        ours[["y", "Z"]].T, [calls[1::2].sum(0), 2 * calls.sum(0)], atol=1e-5
    )


def test_components_are_taken_out(small, tmp_path):
    variants, calls = small
    component = calls[:10].sum(axis=0)
    ours = score(
        [tmp_path / "g"],
        [write_weights(tmp_path / "w", variants, effect_weight=1)],
        tmp_path / "s.tsv",
        components=write_people(tmp_path / "pcs.tsv", {"PC1": component}),
    )["w"]
    assert abs(np.corrcoef(ours, component)[0, 1]) < 0.02
    assert ours.std() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("header", "weight", "message"),
    [
        ("#genome_build=hg38\n", 1, "is on GRCh38, and the genotypes are on hg19"),
        ("#variants_number=30\n", 1, "10 declared but not in the file"),
        ("#weight_type=OR\n", 1.1, "weights as ratios"),
        ("#weight_type=Odds Ratio\n", 1.1, "weights as ratios"),
        ("", [1] * 19 + [None], "1 rows with a blank weight"),
        ("", [1] * 19 + ["big"], "not numbers, such as 'big'"),
    ],
)
def test_a_file_that_would_give_a_bad_score_is_refused(small, tmp_path, header, weight, message):
    file = write_weights(tmp_path / "w.txt", small[0], header, effect_weight=weight)
    with pytest.raises(BadInputError, match=message):
        score([tmp_path / "g"], [file], tmp_path / "s.tsv", build="hg19")
    assert not (tmp_path / "s.tsv").exists()


def test_an_input_is_never_overwritten(small, tmp_path):
    file = write_weights(tmp_path / "w.txt", small[0], effect_weight=1)
    for target in file, tmp_path / "g.psam":
        with pytest.raises(BadInputError, match="one of the inputs"):
            score([tmp_path / "g"], [file], target)


def test_a_catalog_file_is_refused_when_sparse_and_equals_plink2_when_covered(reference, tmp_path):
    folder = reference / "genetics/pygscatalog"
    whole = folder / "scores/PGS001229_hmPOS_GRCh38.txt.gz"
    views = open_chromosomes([folder / "genotypes/vcf/tiny1000G.vcf.gz"], tmp_path)
    with pytest.raises(BadInputError, match="Only 950 of 51,209 variants match"):
        score([tmp_path / "converted0"], [whole], tmp_path / "s.tsv")
    table = pd.read_table(whole, comment="#", dtype={"chr_name": str})
    held = pd.concat(view.variants for view in views).astype({"chromosome": str})
    held = held.set_axis(["chr_name", "chr_position", "name", "ref", "alt", "cm"], axis=1)
    table = table.merge(held.drop_duplicates(["chr_name", "chr_position"], keep=False))
    pair = table["effect_allele"] + table["other_allele"]
    table = table[(pair == table["ref"] + table["alt"]) | (pair == table["alt"] + table["ref"])]
    table.to_csv(tmp_path / "covered.txt", sep="\t", index=False)
    table[["name", "effect_allele", "effect_weight"]].to_csv(tmp_path / "w", sep="\t", index=False)
    flags = "--score", tmp_path / "w", "header", "cols=scoresums"
    plink2("--pfile", tmp_path / "converted0", *flags, out=tmp_path / "p", doing="testing")
    theirs = pd.read_table(tmp_path / "p.sscore")["SCORE1_SUM"]
    ours = score([tmp_path / "converted0"], [tmp_path / "covered.txt"], tmp_path / "s.tsv")
    assert len(table) > 900
    assert (ours["covered"] - theirs).abs().max() < 1e-4 * theirs.std()


def test_a_variant_without_calls_adds_nothing_and_counts_as_unmatched(tmp_path):
    calls, variants = np.tile([[0.0], [1]], (10, 1)), variant_table(20, alleles=["AG", "dD"])
    turned = variants.assign(
        effect_allele=variants["other_allele"], other_allele=variants["effect_allele"]
    )
    inputs = [tmp_path / "g"], [write_weights(tmp_path / "w", turned, effect_weight=1)]
    calls[:4] = np.nan
    write_genotypes(tmp_path / "g", calls, variants=variants)
    assert score(*inputs, tmp_path / "s.parquet")["w"].tolist() == [8 * 2 + 8 * 1]
    assert pd.read_parquet(tmp_path / "s.parquet")["w"].tolist() == [24]
    calls[:6] = np.nan
    write_genotypes(tmp_path / "g", calls, variants=variants)
    with pytest.raises(BadInputError, match="6 with no calls"):
        score(*inputs, tmp_path / "s.tsv")
