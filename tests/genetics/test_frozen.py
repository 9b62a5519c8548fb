import numpy as np
import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.genetics.frozen import Weights, apply_weights
from oculomics.genetics.matching import COMPLEMENT
from tests.genotypes import by_chromosome, draw_calls, variant_table, write_genotypes

ALLELES = ["effect_allele", "other_allele"]


@pytest.fixture
def calls():
    return draw_calls(np.random.default_rng(0), 120, 300, missing=0.02)


@pytest.fixture
def variants():
    table = variant_table(120, 2, ["AG", "CT", "AT", "GT", "CG", "CA"])
    # An insertion and a deletion, which position and unordered alleles cannot tell apart.
    table.loc[[0, 1], ["position", *ALLELES]] = [[1000, "AT", "A"], [1000, "A", "AT"]]
    return table


@pytest.fixture
def weights():
    return np.random.default_rng(1).normal(size=(120, 1))


@pytest.fixture
def apply(tmp_path, calls, variants, weights):
    trained = write_genotypes(tmp_path / "trained", calls, variants=variants)
    Weights.of(trained, weights, np.nanmean(calls, axis=1), weights / 2).save(tmp_path / "frozen")

    def to(values, table):
        views = by_chromosome(write_genotypes(tmp_path / "later", values, variants=table))
        return apply_weights(Weights.load_all(tmp_path), views, "the score")

    return to


def expected(calls, weights, lost=()):
    total = 0
    for values, own in (calls, weights), (1 - np.abs(calls - 1), weights / 2):
        is_absent = np.isnan(values) | np.isin(np.arange(len(values)), lost)[:, None]
        total += np.where(is_absent, np.nanmean(values, axis=1, keepdims=True), values).T @ own
    return total


def test_a_score_does_not_depend_on_who_else_is_scored(apply, calls, variants, weights):
    sums, account = apply(calls[:, :100], variants)
    assert sums == pytest.approx(expected(calls, weights)[:100], abs=1e-4)
    assert account is None


def test_swapped_alleles_change_nothing_and_a_lost_variant_counts_as_its_mean(
    apply, calls, variants, weights
):
    later, swapped, lost = calls.copy(), np.arange(2, 120, 3), [5, 6, 70]
    later[swapped] = 2 - later[swapped]
    variants.loc[swapped, ALLELES] = variants.loc[swapped, ALLELES[::-1]].to_numpy()
    sums, account = apply(np.delete(later, lost, axis=0), variants.drop(index=lost))
    assert sums == pytest.approx(expected(calls, weights, lost), abs=1e-4)
    assert "117 matched, 39 of those with alleles swapped" in account


def test_the_other_strand_changes_no_snps_part(apply, calls, variants, weights):
    variants.loc[2:, ALLELES] = variants.loc[2:, ALLELES].replace(COMPLEMENT)
    sums, account = apply(calls, variants)
    assert sums == pytest.approx(expected(calls, weights, [0, 1]), abs=1e-4)
    assert "118 of those on the other strand" in account


def test_losing_many_variants_or_the_heaviest_is_bad_input(apply, calls, variants, weights):
    with pytest.raises(BadInputError, match="Only 80 of 120 variants match"):
        apply(calls[:80], variants[:80])
    light = pd.Series(np.abs(weights[:, 0])).nsmallest(105).index.sort_values()
    with pytest.raises(BadInputError, match=r"of the 120 variants.*of the score's variance"):
        apply(calls[light], variants.loc[light])


def test_mislabelled_alleles_are_bad_input(apply, calls, variants):
    with pytest.raises(BadInputError, match="allele frequency"):
        apply(2 - calls, variants)


def test_one_person_scores_as_within_the_cohort_unless_their_alleles_are_mislabelled(
    apply, calls, variants, weights
):
    for person in range(5):
        sums, _ = apply(calls[:, [person]], variants)
        assert sums[0] == pytest.approx(expected(calls, weights)[person], abs=1e-4)
        with pytest.raises(BadInputError, match="the rarer in training"):
            apply(2 - calls[:, [person]], variants)


def test_one_persons_file_must_have_sites_where_they_do_not_vary(apply, calls, variants):
    without_reference = np.where(calls[:, :1] == 0, 1, calls[:, :1])
    with pytest.raises(BadInputError, match="only the sites that vary"):
        apply(without_reference, variants)
