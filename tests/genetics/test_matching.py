import numpy as np
import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.genetics.adjustment import adjust_for_ancestry
from oculomics.genetics.matching import COMPLEMENT, listed, match
from tests.genotypes import variant_table

OURS = variant_table(100, 2, ["AG", "CT", "GT", "CA", "AT"])
ALLELES = ["effect_allele", "other_allele"]


def rewritten(swapped, flipped):
    theirs = OURS.copy()
    theirs.loc[swapped, ALLELES] = OURS.loc[swapped, ALLELES[::-1]].to_numpy()
    theirs.loc[flipped, ALLELES] = theirs.loc[flipped, ALLELES].map(COMPLEMENT.get)
    return theirs


@pytest.mark.parametrize(("flipped_share", "kept"), [(0, 100), (1, 100), (0.5, 80)])
def test_swaps_and_flips_are_undone_and_ambiguous_pairs_need_a_known_strand(flipped_share, kept):
    rng = np.random.default_rng(0)
    swapped, flipped = rng.random(100) < 0.5, rng.random(100) < flipped_share
    theirs = rewritten(swapped, flipped).sample(frac=1, random_state=0)
    found = match(theirs, OURS)
    assert len(found.ours) == kept
    assert (theirs.index[found.theirs] == found.ours).all()
    assert (found.is_swapped == swapped[found.ours]).all()
    assert found.counts["of those on the other strand"] == flipped[found.ours].sum()
    assert found.counts["dropped as A/T or C/G"] == 100 - kept
    assert len(match(theirs, OURS, drop_ambiguous=True).ours) == 80


def test_a_few_snps_do_not_show_the_strand():
    assert match(OURS[:6], OURS).ours.tolist() == [0, 1, 2, 3, 5]


def test_every_row_is_accounted_for():
    ours = variant_table(6).assign(position=[10, 20, 20, 30, 40, 50])
    ours.loc[3, ALLELES] = "AT", "A"
    rows = [
        (10, "x", "g", "a"),  # Lower case.
        (20, "x", "T", "G"),  # The second of two variants at a site.
        (30, "x", "TA", "T"),  # An indel has no other strand.
        (40, "x", "G", "A"),
        (40, "x", "A", "G"),  # The same variant again.
        (0, "rs5", "C", None),  # Only an id and one allele.
        (60, "x", "G", "A"),
    ]
    theirs = pd.DataFrame(rows, columns=["position", "rsid", *ALLELES]).assign(chromosome=1)
    found = match(theirs, ours)
    assert (found.theirs.tolist(), found.ours.tolist()) == ([0, 1, 5], [0, 2, 5])
    assert str(found) == (
        "3 matched, 1 of those with alleles swapped, 2 dropped as duplicates, "
        "1 with other alleles, 1 not found"
    )
    assert listed(ours, theirs[5:]).tolist() == [5]


def test_a_low_match_rate_is_an_error_that_names_a_wrong_build():
    match(OURS[:75], OURS).require(100, "w.txt")
    with pytest.raises(BadInputError, match=r"Only 74 of 100 .*\(74.0%\)"):
        match(OURS[:74], OURS).require(100, "w.txt")
    with pytest.raises(BadInputError, match=r"genome builds differ.*on GRCh38"):
        match(OURS.assign(position=OURS["position"] + 7), OURS).require(100, "w.txt", "GRCh38")


def test_ancestry_leaves_the_mean_and_spread_of_adjusted_scores():
    import statsmodels.api as sm

    rng = np.random.default_rng(0)
    components = np.column_stack([np.arange(4000) % 2, rng.normal(size=4000)])
    own = rng.normal(size=4000)
    scores = (50 + 3 * components[:, 0] + own * (1 + components[:, 0]))[:, None]
    adjusted = adjust_for_ancestry(scores, components)[:, 0]
    assert np.corrcoef(adjusted, own)[0, 1] > 0.999
    design = sm.add_constant(components)
    residual = sm.OLS(scores[:, 0], design).fit().resid
    gamma = sm.GLM(residual**2, design, sm.families.Gamma(sm.families.links.Log())).fit()
    np.testing.assert_allclose(adjusted, residual / gamma.mu**0.5, atol=1e-4)
    moved = np.where(np.arange(4000)[:, None] < 3000, scores, 0)
    fits = [adjust_for_ancestry(s, components, slice(3000))[:3000] for s in (scores, moved)]
    np.testing.assert_array_equal(*fits)
