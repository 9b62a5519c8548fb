from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from oculomics import threads
from oculomics.genetics import heritability
from oculomics.genetics.banded import ROWS, UNIT, BandedLd
from oculomics.genetics.gwas import run_gwas
from oculomics.genetics.heritability import estimate_heritability
from oculomics.genetics.ld import compute_ld
from oculomics.genetics.ldpred import fit_ldpred
from oculomics.genetics.options import Gwas, Ldpred, LdWindow
from oculomics.genetics.score import score
from oculomics.genetics.stored import Sumstats
from oculomics.genetics.traits import Traits
from oculomics.genetics.tuning import choose
from tests.genotypes import gathered

WINDOW = 1_500_000
TRAINING = 3000


@pytest.fixture(scope="module")
def ld(cohort, tmp_path_factory):
    window, folder = LdWindow(window_kb=WINDOW // 1000), tmp_path_factory.mktemp("ld")
    compute_ld(cohort.genotypes, window, folder, cohort.covariates.to_numpy())
    return BandedLd.load(folder)


def marginal_effects(cohort, values):
    traits = Traits(values, np.zeros(values.shape[1], bool), cohort.covariates.to_numpy())
    found = gathered(run_gwas([cohort.genotypes], traits, Gwas()))
    return Sumstats(found.beta, found.se, traits.effective_n[None])


@pytest.fixture(scope="module")
def sumstats(cohort):
    traits = cohort.truth[["rnfl", "gcipl"]].to_numpy().copy()
    traits[TRAINING:] = np.nan
    return marginal_effects(cohort, traits)


def dense(ld):
    return np.array([ld @ column for column in np.eye(len(ld))])


def fit(sumstats, ld, p=(1.0,), h2=0.5, **options):
    h2 = np.full(sumstats.beta.shape[1], h2)
    return fit_ldpred([(sumstats, ld)], h2, len(ld), Ldpred(p=p, **options), 0)[0]


def test_ld_is_the_partial_correlation_inside_the_window(cohort, ld):
    filled = pd.DataFrame(cohort.calls.T).fillna(pd.DataFrame(cohort.calls.T).mean()).to_numpy()
    design = sm.add_constant(cohort.covariates).to_numpy()
    expected = np.corrcoef((filled - design @ np.linalg.lstsq(design, filled)[0]).T)
    position = cohort.genotypes.variants["position"].to_numpy()
    expected[np.abs(position - position[:, None]) > WINDOW] = 0
    np.testing.assert_allclose(dense(ld), expected, atol=1e-4)
    np.testing.assert_allclose(ld.scores, np.square(expected).sum(axis=1), atol=0.03)


def test_a_genetic_map_sets_the_window_and_signs_turn_alleles(cohort, tmp_path):
    view = cohort.genotypes[:200]
    view = replace(view, variants=view.variants.assign(cm=np.arange(200.0)))
    signs = np.resize(np.array([1, -1, -1], "f4"), 200)
    expected = np.corrcoef(view.read().centred() * signs[:, None])
    ours = dense(compute_ld(view, LdWindow(), tmp_path, signs=signs))
    np.testing.assert_allclose(ours, np.triu(np.tril(expected, 3), -3), atol=1e-4)


def test_with_every_variant_causal_the_sampler_reaches_the_closed_form(ld, sumstats):
    scale = np.sqrt(TRAINING * sumstats.se[:, 0] ** 2 + sumstats.beta[:, 0] ** 2)
    ridge = len(scale) / (TRAINING * 0.5) * np.eye(len(scale))
    expected = scale * np.linalg.solve(dense(ld) + ridge, sumstats.beta[:, 0] / scale)
    ours = fit(sumstats, ld, (0.999999,), sweeps=2000).weights[0, 0]
    assert np.corrcoef(ours, expected)[0, 1] > 0.995
    assert ours @ expected / (expected @ expected) == pytest.approx(1, abs=0.02)
    solved = fit(sumstats, ld, model="infinitesimal").weights[0, 0]
    np.testing.assert_allclose(solved, expected, atol=1e-4)


def test_a_sparse_prior_gives_the_exact_posterior_mean_of_two_linked_variants():
    n, p, variance, marginal = 1000, 0.2, 0.01, np.array([0.1, 0.08])
    r = np.array([[1, 0.6], [0.6, 1]])
    means, odds = [], []
    for causal in np.ndindex(2, 2):
        prior = np.diag(causal) * variance
        covariance = r @ prior @ r + r / n
        solved = np.linalg.solve(covariance, marginal)
        likelihood = np.exp(-marginal @ solved / 2) / np.sqrt(np.linalg.det(covariance))
        odds.append(likelihood * (p / (1 - p)) ** sum(causal))
        means.append(prior @ r @ solved)
    values = np.pad(r * UNIT, ((0, ROWS - 2), (0, 0))).astype("i2").ravel()
    pair = BandedLd(values, np.array([0, len(values)]), np.zeros(1, int), np.ones(2))
    beta = marginal[:, None].astype("f4")
    stats = Sumstats(beta, np.sqrt((1 - beta**2) / n), np.full((2, 1), n))
    ours = fit(stats, pair, (p,), h2=variance * p * 2, sweeps=20_000)
    np.testing.assert_allclose(
        ours.weights[0, 0], np.average(means, axis=0, weights=odds), atol=0.002
    )


def test_shrinkage_recovers_planted_genetic_values_in_new_people(cohort, ld, sumstats):
    weights, auto = fit(sumstats, ld, (1.0, 0.01)).weights[0], fit(sumstats, ld, model="auto")
    new = cohort.genotypes.of_people(cohort.ids[TRAINING:])
    scores = score(new, np.column_stack([sumstats.beta[:, 0], *weights, auto.weights[0, 0]]))
    truth = cohort.truth["genetic_rnfl"][TRAINING:]
    marginal, infinitesimal, sparse, learnt = (np.corrcoef(s, truth)[0, 1] for s in scores.T)
    assert marginal < infinitesimal < sparse
    assert min(sparse, learnt) > 0.9
    assert auto.p[0, 0] == pytest.approx(40 / len(ld), rel=0.6)


@pytest.mark.parametrize("model", ["grid", "auto"])
def test_a_chain_depends_neither_on_its_neighbours_nor_on_threads(ld, sumstats, model, monkeypatch):
    options = {"model": model, "auto_chains": 3, "auto_burn_in": 10, "auto_sweeps": 10}
    together = fit(sumstats, ld, (1.0, 0.1, 0.01), **options).weights[1, -1]
    monkeypatch.setattr(threads, "count", lambda: 3)
    alone = Sumstats(sumstats.beta[:, 1:], sumstats.se[:, 1:], sumstats.n[:, 1:])
    np.testing.assert_array_equal(fit(alone, ld, (0.01,), **options).weights[0, 0], together)


@pytest.mark.parametrize("model", ["grid", "auto", "infinitesimal"])
def test_a_diverging_chain_is_flagged_emptied_and_never_chosen(ld, sumstats, model):
    impossible = replace(ld, values=np.where(ld.values % UNIT, -30_000, ld.values).astype("i2"))
    result = fit(sumstats, impossible, (1.0, 0.5), model=model)
    assert result.diverged.all()
    assert not result.weights.any()
    assert not fit(sumstats, ld, (1.0, 0.001), model=model).diverged.any()
    assert choose(np.array([[0.9, -0.1]]), np.array([[True, False]])).tolist() == [1]


def test_heritability_is_recovered_and_matches_weighted_least_squares(cohort, ld):
    rng = np.random.default_rng(2)
    centred = cohort.genotypes.read().centred()
    genetic = (centred / centred.std(axis=1, keepdims=True)).T @ rng.normal(size=(len(centred), 20))
    planted = np.repeat([0, 0.4], 10)
    traits = (
        genetic / genetic.std(axis=0) * planted**0.5
        + rng.normal(size=genetic.shape) * (1 - planted) ** 0.5
    )
    stats = marginal_effects(cohort, traits)
    found = estimate_heritability([(stats, ld)])
    h2, se = found.h2, found.se
    assert h2.reshape(2, 10).mean(axis=1) == pytest.approx([0, 0.4], abs=0.04)
    assert se[10:].mean() == pytest.approx(h2[10:].std(), rel=0.6)
    x = len(traits) * ld.scores / len(ld.scores)
    weights = 1 / (ld.scores * (1 + h2[-1] * x) ** 2)
    assert h2[-1] == pytest.approx(
        sm.WLS(stats.z[:, -1] ** 2 - 1, x, weights).fit().params[0], abs=1e-3
    )


def test_with_enough_variants_inflation_is_not_taken_for_heritability(ld):
    rng, m = np.random.default_rng(3), heritability.FREE_INTERCEPT_VARIANTS
    scores = rng.gamma(2, 40, m) + 1
    z = rng.normal(0, np.sqrt(1.3 + 10_000 * 0.2 * scores / m))[:, None]
    stats = Sumstats(z, np.ones_like(z), np.array([[10_000]]))
    found = estimate_heritability([(stats, replace(ld, scores=scores))])
    assert found.h2[0] == pytest.approx(0.2, abs=3 * found.se[0])
    assert found.se[0] < 0.01
