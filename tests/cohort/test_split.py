import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oculomics.cohort.folds import FOLDS, PAIRED, TEST, cross_fitted, roles
from oculomics.cohort.split import deal, find_groups, kinship_threshold
from oculomics.errors import BadInputError

KIN = ["participant_id", "relative_id", "kinship"]


def people(groups, strata=0):
    ids = [f"p{number}" for number in range(len(groups))]
    return pd.DataFrame({"participant_id": ids, "group": groups, "stratum": strata})


def test_each_stratum_is_dealt_in_proportion():
    table = people(np.arange(1000), np.repeat([0, 1, 2], [900, 75, 25]))
    _, fold = deal(table, [], np.random.default_rng(0))
    shares = pd.crosstab(table["stratum"], fold, normalize="index")
    assert np.allclose(shares, [0.2, *[0.08] * FOLDS])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=2, max_size=60))
def test_nobody_moves_and_no_group_spans_folds(pairs):
    before, after = zip(*pairs, strict=True)
    rng = np.random.default_rng(0)
    ledger, old = deal(people(before[: len(pairs) // 2]), [], rng)
    added, new = deal(people(after), [ledger], rng)
    assert (new[old.index].fillna(old) == old).all()
    assert new.groupby(np.array(after)).nunique().eq(1).all()
    assert len(ledger) + len(added) == len(pairs)
    assert new[added.index].notna().all()


def test_groups_chain_through_relatives_families_and_images():
    ids = pd.Series(list("abcdef"))
    kinship = pd.DataFrame([("a", "b", 0.09), ("e", "f", 0.08)], columns=KIN)
    families = pd.DataFrame({"participant_id": ids, "family": [None, "x", "x", None, None, None]})
    images = pd.DataFrame({"participant_id": ["c", "d", "e"], "pixels": ["1", "1", "2"]})
    groups = find_groups(ids, kinship, [(families, "family"), (images, "pixels")])
    assert groups.tolist() == [0, 0, 0, 0, 1, 2]


def test_a_giant_group_is_refused():
    table = people(np.arange(500)).assign(family=["x"] * 51 + [None] * 449)
    with pytest.raises(BadInputError, match="51 of 500 people form one group"):
        find_groups(table["participant_id"], pd.DataFrame(columns=KIN), [(table, "family")])


def test_kinship_from_few_variants_joins_only_first_degree():
    assert (kinship_threshold(19_999), kinship_threshold(20_000)) == (0.177, 0.0884)


@pytest.mark.parametrize("models", [PAIRED, FOLDS])
def test_development_people_have_one_role_and_test_people_none(models):
    fold = np.arange(TEST, FOLDS)
    every = [roles(fold, model, models) for model in range(models)]
    for who in every:
        assert np.sum([who.fit, who.tune, who.held_out], axis=0).tolist() == [0] + [1] * FOLDS
    assert np.sum([who.held_out for who in every], axis=0).tolist() == [0] + [1] * FOLDS


def test_scores_come_from_the_model_that_held_each_person_out():
    rng = np.random.default_rng(0)
    table = people(np.arange(220)).assign(fold=np.tile(np.arange(TEST, FOLDS), 20))
    raw = rng.normal(np.arange(PAIRED), np.arange(1, 6), (220, PAIRED))[..., None]
    scores, _ = cross_fitted(table, raw, ["s"])
    for person, fold, value in scores.sample(50, random_state=0).to_numpy():
        held_out = raw[table["fold"] // 2 == fold // 2, fold // 2]
        own = raw[int(person[1:]), fold // 2, 0]
        assert value == pytest.approx((own - held_out.mean()) / held_out.std(), abs=1e-5)
    by_person = scores.groupby("participant_id")["fold"].agg(list)
    assert (by_person["p0"], by_person["p4"]) == (list(range(FOLDS)), [3])
