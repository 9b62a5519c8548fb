from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge

from oculomics.genetics import background, ridge, stacking
from oculomics.genetics.background import fit_background
from oculomics.genetics.display import NULL_MEDIAN
from oculomics.genetics.gwas import run_gwas
from oculomics.genetics.null_models import orthonormal_basis
from oculomics.genetics.options import Gwas
from oculomics.genetics.traits import Traits
from tests.genotypes import by_chromosome, draw_calls, gathered, write_genotypes

FOLDS = [slice(start, start + 100) for start in range(0, 500, 100)]


def others(fold):
    return np.delete(np.arange(500), fold)


def test_block_predictions_are_scikit_learns_ridge_on_the_other_people():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 500)), rng.normal(size=(500, 2)).astype("f4")
    x = stats.zscore(x, axis=1, ddof=1).astype("f4")
    basis = orthonormal_basis(np.empty((500, 0))).astype("f4")
    for folds, held_out in (FOLDS, FOLDS[1]), ([], slice(7, 8)):
        ours = ridge.predict_block(x.copy(), basis, y, folds, 900)
        for k, penalty in enumerate(ridge.penalties(900)):
            fit = Ridge(penalty, fit_intercept=False).fit(
                x.T[others(held_out)], y[others(held_out)]
            )
            np.testing.assert_allclose(
                ours[:, k, held_out].T, fit.predict(x.T[held_out]), atol=1e-5
            )


def test_logistic_stacking_is_scikit_learns_best_cross_validated_ridge():
    rng = np.random.default_rng(1)
    w = rng.normal(size=(20, 500)).astype("f4")
    y = (rng.logistic(size=500) < 0.4 * w.sum(axis=0)).astype(float)
    candidates = [
        np.concatenate(
            [
                LogisticRegression(
                    C=stacking.LOGISTIC_VARIANCE / penalty, fit_intercept=False, tol=1e-8
                )
                .fit(w.T[others(fold)], y[others(fold)])
                .decision_function(w.T[fold])
                for fold in FOLDS
            ]
        )
        for penalty in ridge.penalties(20)
    ]
    best = min(candidates, key=lambda logit: np.logaddexp(0, logit).sum() - logit @ y)
    ours = stacking.stack_logistic(w, y, np.zeros(500), FOLDS, [slice(0, 5), slice(5, 20)])
    np.testing.assert_allclose(ours.sum(axis=0), best, atol=5e-3)


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    """Two ancestries. A third of people have a sibling. The last three chromosomes do nothing."""
    rng = np.random.default_rng(2)
    people, variants, pairs = 6000, 6000, 1000
    ancestry = np.arange(people) // 2 % 2
    frequency = np.clip(
        rng.uniform(0.1, 0.9, (variants, 1)) + rng.normal(0, 0.06, (variants, 2)), 0.02, 0.98
    )
    haplotypes = rng.random((2, variants, people), "f4") < frequency[:, ancestry]
    first, second = haplotypes[..., : 2 * pairs : 2], haplotypes[..., 1 : 2 * pairs : 2]
    np.copyto(second, first, where=rng.random(first.shape) < 0.5)
    order = rng.permutation(people)
    calls, ancestry = haplotypes.sum(axis=0, dtype="i1")[:, order], ancestry[order]
    genetic = stats.zscore(
        calls[: variants // 2].T @ rng.normal(size=(variants // 2, 40)).astype("f4")
    )
    traits = 0.6**0.5 * genetic + 0.4**0.5 * rng.normal(size=genetic.shape) + ancestry[:, None]
    views = by_chromosome(write_genotypes(tmp_path_factory.mktemp("f") / "g", calls, 6))
    return SimpleNamespace(views=views, traits=traits, covariates=ancestry[:, None] * 1.0)


def inflation(z):
    return np.median(np.square(z)) / NULL_MEDIAN


def test_the_null_is_calibrated_despite_relatives_and_structure(families, tmp_path):
    traits = Traits(families.traits, np.zeros(40, bool), families.covariates)
    fitted = fit_background(families.views, traits, 1000, tmp_path)
    single, double = (
        gathered(run_gwas(families.views, traits, Gwas(), b)).z for b in (None, fitted)
    )
    assert inflation(single[3000:]) > 1.03
    assert 0.97 < inflation(double[3000:]) < 1.03
    assert np.square(double[:3000]).mean() > 1.05 * np.square(single[:3000]).mean()


def test_one_case_in_fifty_does_not_inflate_the_tail(families, tmp_path):
    is_case = 1.0 * (families.traits > np.quantile(families.traits, 50 / 51, axis=0))[:, :12]
    traits = Traits(is_case, np.ones(12, bool), families.covariates)
    fitted = fit_background(families.views, traits, 1000, tmp_path)
    calls = draw_calls(np.random.default_rng(3), 12_000, 6000, frequencies=(0.002, 0.02))
    rare = [write_genotypes(tmp_path / "rare", calls)]

    def excess(views, options):
        p = 10 ** -gathered(run_gwas(views, traits, options, fitted)).log10_p
        return (p < 1e-3).mean() / 1e-3, (p < 1e-4).mean() / 1e-4

    assert excess(rare, Gwas(firth_below_p=1e-300))[1] > 5
    assert max(excess(rare, Gwas())) < 1.5
    assert excess(families.views[3:], Gwas())[0] < 1.5
    assert 0.97 < inflation(gathered(run_gwas(families.views[3:], traits, Gwas(), fitted)).z) < 1.03


def test_traits_in_batches_and_cases_listed_first_still_get_their_predictions(
    families, tmp_path, monkeypatch
):
    order = np.argsort(-families.traits[:, 0])
    views = [v.of_people(v.participant_ids.iloc[order])[:300] for v in families.views[:2]]
    values = np.column_stack([np.arange(6000) < 1000, families.traits[order, 1:3]])
    traits = Traits(values, np.array([True, False, False]), families.covariates[order])
    together = fit_background(views, traits, 100, tmp_path).predictions.copy()
    monkeypatch.setattr(background, "SCRATCH_BYTES", 1)
    apart = fit_background(views, traits, 100, tmp_path).predictions
    np.testing.assert_allclose(apart, together, atol=1e-4)
    assert min(np.corrcoef(a, b)[0, 1] for a, b in zip(together[-1], values.T, strict=True)) > 0.1
