import gzip

import numpy as np
import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.release.sumstats import read_sumstats
from oculomics.release.traits import read_covariates, read_traits
from oculomics.release.variant_files import read_variant_list

LAYOUTS = {
    "gwas-ssf": "chromosome base_pair_location effect_allele other_allele beta standard_error "
    "effect_allele_frequency p_value rsid n\n2 500 G A 0.2 0.1 0.3 0.0455 rs1 900",
    "ratio and interval": "chromosome base_pair_location effect_allele other_allele odds_ratio "
    "standard_error ci_lower ci_upper\nchr2 500 G A 1.221403 #NA 1.004012 1.485864",
    "p-value alone": "CHR BP A1 A2 BETA P\n02 500 G A 0.2 0.04550026",
    "regenie": "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA\n"
    "2 500 rs1 A G 0.3 900 ADD 0.2 0.1 4 1.342 NA",
    "plink2": "#CHROM POS ID REF ALT A1 TEST OBS_CT OR LOG(OR)_SE Z_STAT P ERRCODE\n"
    "2 500 rs1 G A G ADD 900 1.221403 0.1 2 0.0455 .\n2 500 rs1 G A G age 900 2 1 1 0.5 .",
    "bolt": "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ F_MISS BETA SE P_BOLT_LMM_INF\n"
    "rs1 2 500 0.004 G A 0.3 0 0.2 0.1 4.6E-02",
    "fastgwa": "CHR SNP POS A1 A2 N AF1 BETA SE P\n2 rs1 500 G A 900 0.3 0.2 0.1 0.0455",
    "metal": "MarkerName Allele1 Allele2 Freq1 Effect StdErr P-value Direction\n"
    "2:500:A:G g a 0.3 0.2 0.1 0.0455 ++?",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("delimiter", [" ", "\t", ",", "   "])
def test_every_programs_statistics_mean_the_same(tmp_path, layout, delimiter):
    path = tmp_path / "stats.bgz"
    path.write_bytes(gzip.compress(f"{LAYOUTS[layout]}\n".replace(" ", delimiter).encode()))
    (row,) = read_sumstats(path).itertuples()
    assert (row.chromosome, row.position) == (2, 500)
    assert (row.effect_allele + row.other_allele).upper() == "GA"
    assert (row.beta, row.se) == pytest.approx((0.2, 0.1), rel=1e-4)
    assert np.isnan(row.n) or row.n == 900
    assert np.isnan(row.frequency) or row.frequency == 0.3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CHR POS MarkerID Allele1 Allele2 BETA SE\n1 5 rs1 A G 1 1", "which allele"),
        ("MarkerName Allele1 Allele2 Weight Zscore Direction\nrs1 a g 9 2 +", "which allele"),
        ("CHR BP A1 A2 OR SE\n1 5 A G -0.2 1", "negative ratios"),
        ("CHR BP A1 A2 BETA P\n1 5 A G 0.2 7.3", "p-values outside"),
        ("CHR BP A1 A2 BETA P\n1 5 A G 0.2 0", "strongest results would be lost"),
        ("CHR BP A1 A2 BETA SE\n1 5.5 A G 0.2 1", "not positions"),
        ("A1 A2 BETA SE\nA G 0.2 1", "chromosomes and positions, or ids"),
    ],
)
def test_statistics_that_could_be_misread_are_refused(tmp_path, text, message):
    (tmp_path / "stats").write_text(text + "\n")
    with pytest.raises(BadInputError, match=message):
        read_sumstats(tmp_path / "stats")


def test_the_catalogs_layouts_are_read_as_harmonised(reference):
    folder = reference / "genetics/gentropy"
    for name, effect, beta in (
        ("old_format_GCST006090.h.tsv.gz", "hm_effect_allele", "hm_beta"),
        ("new_format_GCST90293086.h.tsv.gz", "effect_allele", "beta"),
        ("finngen_R9_AB1_ACTINOMYCOSIS.gz", "alt", "beta"),
        ("empty_stderr_GCST01.h.tsv", "effect_allele", "beta"),
    ):
        ours, theirs = read_sumstats(folder / name), pd.read_table(folder / name)
        if "odds_ratio" in theirs:
            theirs[beta] = theirs[beta].fillna(np.log(theirs["odds_ratio"]))
        read = ours["beta"].notna()
        assert read.mean() >= 0.5
        assert ours["effect_allele"][read].tolist() == theirs[effect][read].tolist()
        np.testing.assert_allclose(ours["beta"][read], theirs[beta][read])


@pytest.mark.parametrize("text", ["rs1\nrs2\n", "SNP\tA1\tA2\r\nrs1\tA\tG\r\nrs2\tC\tT\r\n"])
def test_a_variant_list_may_have_a_header(tmp_path, text):
    (tmp_path / "list").write_text(text)
    assert read_variant_list(tmp_path / "list")["rsid"].tolist() == ["rs1", "rs2"]


def table(tmp_path, header, cells):
    rows = [f"f{'' if 'FID' not in header else ' i'}{n} {cell}" for n, cell in enumerate(cells)]
    (tmp_path / "t").write_text("\n".join([header, *rows, ""]))
    return tmp_path / "t"


@pytest.mark.parametrize(
    "cells", ["0 1 NA 1", "1 2 -9 2", "0 1 -9 1", "no Yes NA yes", "control case . case"]
)
def test_every_spelling_of_a_binary_trait_gives_zeros_and_ones(tmp_path, cells):
    traits = read_traits(table(tmp_path, "#FID IID Ill", cells.split()))
    assert traits.index.tolist() == ["i0", "i1", "i2", "i3"]
    np.testing.assert_array_equal(traits["Ill"], [0, 1, np.nan, 1])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("0 1 2 2", "could be a count"),
        ("170.5 -9 180 165", "-9, which may mean unknown"),
        ("-9 " * 9 + "-8.5 -12.1 3.3", "-9, which may mean unknown"),
        ("1.5 2.5 tall 3", "not a number in 1 row"),
    ],
)
def test_a_trait_that_could_be_misread_is_refused_without_naming_anyone(tmp_path, cells, message):
    with pytest.raises(BadInputError, match=message) as refusal:
        read_traits(table(tmp_path, "FID IID t", cells.split()))
    assert "tall" not in str(refusal.value)


def test_counts_and_categories_can_be_declared(tmp_path):
    path = table(tmp_path, "FID IID Site", ["0", "1", "2", "2", "NA", "0"])
    np.testing.assert_array_equal(read_traits(path, quantitative=True)["Site"][:3], [0, 1, 2])
    indicators = read_covariates(path, ["site"]).to_numpy()
    np.testing.assert_array_equal(indicators[[0, 1, 2, 4]], [[0, 0], [1, 0], [0, 1], [np.nan] * 2])
    with pytest.raises(BadInputError, match="no column centre"):
        read_covariates(path, ["centre"])


def test_an_aligned_table_is_read_and_pat_alone_is_a_trait(tmp_path):
    (tmp_path / "t").write_text(" FID  IID   PAT \n  a    b    1.5 \n  c    d   22.5 \n")
    assert read_traits(tmp_path / "t")["PAT"].to_dict() == {"b": 1.5, "d": 22.5}
