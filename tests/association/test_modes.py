from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.stats.mstats import winsorize
from sklearn.cross_decomposition import CCA, PLSCanonical
from sklearn.linear_model import LinearRegression

from oculomics.association.cca import canonical_modes
from oculomics.association.options import Canonical, SparsePls
from oculomics.association.spls import sparse_modes

QUICK = Canonical(permutations=99, modes=4)
SPARSE = SparsePls(keep_x=(2, 4, 8, 20), keep_y=(2, 4, 8, 20), repeats=2)
METHODS = pytest.mark.parametrize(
    ("method", "options"), [(canonical_modes, QUICK), (sparse_modes, SPARSE)], ids=["cca", "spls"]
)


def seeded(seed=0):
    return np.random.default_rng(seed)


def tables(n=800, p=12, q=10, strengths=(1.0, 0.5), covariates=2, seed=0):
    """Each mode lies on the next four variables of each side. The covariates move them all."""
    rng = seeded(seed)
    c, shared = rng.normal(size=(n, covariates)), rng.normal(size=(n, len(strengths))) * strengths
    x, y = (rng.normal(size=(n, k)) + c @ rng.normal(size=(covariates, k)) for k in (p, q))
    for side in x, y:
        side[:, : 4 * len(strengths)] += np.repeat(shared, 4, axis=1)
    return pd.DataFrame(x).add_prefix("x"), pd.DataFrame(y).add_prefix("y"), pd.DataFrame(c)


def prepared(table, c=None):
    def clipped(values):
        return np.asarray(winsorize(np.array(values), (0.01, 0.01), axis=0))

    def predicted(values):
        return 0 if c is None else LinearRegression().fit(c, values).predict(c)

    values = clipped(table - predicted(clipped(table)))
    return values - predicted(values)


def matrix(found, side, column):
    rows = found.loadings[found.loadings["side"] == side]
    return rows[column].to_numpy().reshape(len(found.modes), -1).T


@pytest.mark.parametrize("kind", ["cca", "spls"])
def test_modes_match_scikit_learn(kind):
    x, y, c = tables(850)
    if kind == "cca":
        found, peer = canonical_modes(x, y[::-1], c, QUICK, seeded()), CCA
    else:
        dense = SparsePls(components=4, keep_x=(99,), keep_y=(99,), repeats=1)
        found, peer = sparse_modes(x, y[::-1], c, dense, seeded()), PLSCanonical
    for column, given in ("unadjusted", None), ("correlation", c):
        sides = prepared(x, given), prepared(y, given)
        u, v = (model := peer(4, tol=1e-18, max_iter=50_000)).fit_transform(*sides)
        np.testing.assert_allclose(found.modes[column], stats.pearsonr(u, v).statistic, atol=1e-6)
    signs = np.sign((matrix(found, "x", "loading") * model.x_loadings_).sum(axis=0))
    for name, side, variates in zip("xy", sides, (u * signs, v * signs), strict=True):
        expected = np.corrcoef(side.T, variates.T)[:-4, -4:]
        np.testing.assert_allclose(matrix(found, name, "loading"), expected, atol=1e-6)
        weights = matrix(found, name, "weight")
        if kind == "cca":
            ours = stats.zscore(side, ddof=1) @ weights
            np.testing.assert_allclose(ours, stats.zscore(variates, ddof=1), atol=1e-5)
        else:
            np.testing.assert_allclose(weights, signs * getattr(model, f"{name}_weights_"), 0, 1e-6)


@METHODS
def test_the_planted_modes_are_kept_and_a_shared_covariate_makes_none(method, options):
    assert method(*tables(), options, seeded()).modes["is_kept"][:2].all()
    null = method(*tables(strengths=()), options, seeded()).modes
    assert not null["is_kept"].any()
    assert null["unadjusted"][0] > 0.7


def test_winsorising_tames_an_outlier_and_makes_no_mode_out_of_a_strong_covariate():
    x, y, c = tables(8_000, 40, 40, strengths=(), covariates=1)
    x, y = (table.add(3 * c[0], axis=0) for table in (x, y))
    clean = canonical_modes(x, y, c, Canonical(winsor=0, permutations=1), seeded()).modes
    x.loc[0, "x0"] = y.loc[0, "y0"] = 1e7
    found = canonical_modes(x, y, c, Canonical(permutations=1), seeded()).modes
    np.testing.assert_allclose(found["correlation"], clean["correlation"], atol=0.005)


@pytest.mark.parametrize("strengths", [(), (3.0,)])
def test_the_first_null_modes_p_value_is_uniform_after_many_covariates(strengths):
    """Plain shuffles of these residuals, or a comparison with the same mode, would not be."""
    options, p = Canonical(winsor=0, permutations=49, modes=2), []
    for seed in range(200):
        x, y, c = tables(120, 4, 6, strengths, covariates=40, seed=seed)
        p.append(canonical_modes(x, y, c, options, seeded(seed)).modes["p_value"][len(strengths)])
    assert stats.kstest(np.array(p) - seeded().random(200) / 50, "uniform").pvalue > 0.01


def test_the_null_correlations_are_those_of_unrelated_tables():
    found = canonical_modes(*tables(), QUICK, seeded()).modes
    assert found["is_kept"].tolist() == [True, True, False, False]
    assert found["p_value"][0] == 0.01
    once = replace(QUICK, permutations=1)
    unrelated = [
        canonical_modes(*tables(strengths=(), seed=seed), once, seeded()).modes["correlation"]
        for seed in range(40)
    ]
    np.testing.assert_allclose(found["null_correlation"], np.mean(unrelated, axis=0), atol=0.01)


def test_collinear_and_constant_variables_change_no_canonical_correlation():
    x, y, c = tables()
    options = replace(QUICK, winsor=0, modes=20)
    wider = y.assign(total=y.sum(axis=1), again=y["y0"], flat=0.1, covariate=c[0])
    plain, found = (canonical_modes(x, each, c, options, seeded()) for each in (y, wider))
    columns = ["correlation", "p_value", "null_correlation"]
    np.testing.assert_allclose(found.modes[columns], plain.modes[columns], atol=1e-5)
    assert set(found.loadings["variable"]) == {*x, *y, "total", "again"}


@METHODS
def test_blanks_cost_few_people_and_make_no_mode(method, options):
    x, y, c = tables(strengths=(), p=20, q=20)
    x.loc[c[0] > 1.2, ["x0", "x1"]] = y.loc[c[0] > 1.2, ["y0", "y1"]] = np.nan
    y.loc[:9] = y.loc[10:14, "y5":] = y.loc[400:, "y19"] = c.loc[20, 0] = np.nan
    found = method(x, y, c, options, seeded())
    assert set(found.modes["n"]) == {784}
    assert "y19" not in set(found.loadings["variable"])
    assert not found.modes["is_kept"].any()


@METHODS
def test_too_few_people_or_variables_give_empty_frames_of_the_same_shape(method, options):
    x, y, c = tables()
    whole = method(x, y, c, options, seeded())
    for few in y[:20], y[:0], y * np.nan, y * 0, y.iloc[:, :0]:
        found = method(x, few, c, options, seeded())
        pd.testing.assert_frame_equal(found.modes, whole.modes[:0], check_index_type=False)
        pd.testing.assert_frame_equal(found.loadings, whole.loadings[:0], check_index_type=False)


def test_only_sparse_pls_copes_with_more_variables_than_people():
    x, y, c = tables(100, 60, 60, strengths=(1.5,))
    assert canonical_modes(x, y, c, QUICK, seeded()).modes.empty
    assert sparse_modes(x, y, c, SPARSE, seeded()).modes["is_kept"][0]


def test_sparsity_recovers_the_planted_variables():
    x, y, c = tables(1_500, 60, 50, strengths=(1.0, 0.6))
    found = sparse_modes(x, y, c, SPARSE, seeded())
    for (mode, side), rows in found.loadings.query("mode < 3").groupby(["mode", "side"]):
        weights = rows.set_index("variable")["weight"]
        planted = [f"{side}{4 * (mode - 1) + k}" for k in range(4)]
        assert (weights[planted] ** 2).sum() > 0.98
        assert 4 <= (weights != 0).sum() <= 20
    # Four variables that share a variance s of their own 1 + s have sums correlated at 4s/(4s+1).
    np.testing.assert_allclose(found.modes["validated"][:2], [0.8, 0.59], atol=0.04)


def test_validated_correlations_are_those_of_refitting_on_each_folds_people():
    x, y, _ = tables(300)
    options = SparsePls(winsor=0, components=2, keep_x=(99,), keep_y=(99,), repeats=1)
    found = sparse_modes(x, y, None, options, seeded())
    x, y, expected = stats.zscore(x.to_numpy()), stats.zscore(y.to_numpy()), []
    for people in np.array_split(seeded().permutation(300), 5):
        model = PLSCanonical(2, scale=False, algorithm="svd")
        model.fit(np.delete(x, people, 0), np.delete(y, people, 0))
        expected.append(stats.pearsonr(*model.transform(x[people], y[people])).statistic)
    np.testing.assert_allclose(found.modes["validated"], np.mean(expected, axis=0), atol=1e-8)


def test_sparse_pls_keeps_twins_together_and_stops_when_a_side_is_spent():
    x, y, _ = tables()
    twins = y[["y0"]].assign(again=y["y0"])
    found = sparse_modes(x, twins, None, SparsePls(keep_y=(1,), repeats=1), seeded())
    np.testing.assert_allclose(np.abs(matrix(found, "y", "weight")), [[0.5**0.5]] * 2)
