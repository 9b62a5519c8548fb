import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from statsmodels.stats.multitest import multipletests

from oculomics.errors import BadInputError
from oculomics.genetics.replication import look_up, replicate
from oculomics.genetics.stored import Sumstats
from tests.genotypes import variant_table

VARIANTS = variant_table(40, alleles=["AG", "CT", "GT", "AT"])
SIGNALS = VARIANTS.iloc[[3, 4, 4, 9]].assign(trait=list("aaba"), beta=[1, -1, 1, 1.0])
BETA = np.arange(80.0).reshape(40, 2)
SUMSTATS = Sumstats(BETA, np.ones((40, 2)), np.array([[500, 600]]))


def test_signals_are_found_by_variant_and_trait_on_either_strand():
    other = VARIANTS.replace(dict(zip("ACGT", "TGCA", strict=True)))
    other.loc[4, ["effect_allele", "other_allele"]] = ["T", "C"]
    rows = np.delete(np.arange(40), 9)[::-1]
    found = look_up(SIGNALS, VARIANTS, other.iloc[rows], SUMSTATS[rows], ["b", "a"])
    np.testing.assert_array_equal(found["replication_beta"], [7, -9, -8, np.nan])
    np.testing.assert_array_equal(found["replication_n"], [600, 600, 500, np.nan])
    assert look_up(SIGNALS[:0], VARIANTS, VARIANTS, SUMSTATS, ["b", "a"]).pipe(replicate).empty


def test_the_same_genotypes_keep_snps_whose_strand_nothing_shows():
    ambiguous = VARIANTS.assign(other_allele="A", effect_allele="T")
    given = SIGNALS.assign(other_allele="A", effect_allele="T"), ambiguous, ambiguous, SUMSTATS
    found = look_up(*given, ["a", "b"], is_same_genotypes=True)
    assert found["replication_beta"].tolist() == [6, 8, 9, 18]
    with pytest.raises(BadInputError, match="dropped as A/T"):
        look_up(*given, ["a", "b"])


def test_another_build_or_a_missing_trait_is_refused():
    moved = VARIANTS.assign(position=VARIANTS["position"] + 17)
    with pytest.raises(BadInputError, match="genome builds differ"):
        look_up(SIGNALS, VARIANTS, moved, SUMSTATS, ["a", "b"])
    with pytest.raises(BadInputError, match="no trait b"):
        look_up(SIGNALS, VARIANTS, VARIANTS, SUMSTATS, ["a", "c"])


def test_p_values_are_one_sided_and_corrected_for_the_tested_signals():
    table = pd.DataFrame({"beta": [1, -1, 1, -1, 1], "replication_beta": [6, -3.6, -9, -1, np.nan]})
    found = replicate(table.assign(replication_standard_error=2.0))
    p = norm.sf([3, 1.8, -4.5, 0.5])
    assert found["replication_p_value"][:4].tolist() == pytest.approx(p)
    corrected = multipletests(p, method="bonferroni")[1]
    assert found["replication_p_bonferroni"][:4].tolist() == pytest.approx(corrected)
    assert found["is_same_direction"].tolist() == [True, True, False, True, pd.NA]
    assert found["is_nominal"].tolist() == [True, True, False, False, pd.NA]
    assert found["is_replicated"].tolist() == [True, False, False, False, pd.NA]
