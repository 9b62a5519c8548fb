import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xgboost as xgb
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from oculomics.cohort.folds import FOLDS, TEST
from oculomics.fusion.attribution import shap_shares
from oculomics.fusion.boosting import fit_boosted, fit_boosted_mean
from oculomics.fusion.crossfit import Training, cross_fit
from oculomics.fusion.encoding import Encoding
from oculomics.fusion.linear import LinearModel, fit_lasso, fit_logistic, solve_lasso
from oculomics.fusion.options import Boosting
from oculomics.studies.risk.passes import passes_of

OPTIONS = Boosting(
    max_depth=(1, 3), min_child_weight=(1,), learning_rate=0.2, patience_rounds=10, inner_folds=2
)
LEARNERS = {
    "logistic": fit_logistic,
    "lasso": fit_lasso,
    "xgboost": lambda t: fit_boosted(t, OPTIONS, 0),
}


def training(logit, columns, n=4000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, columns)).astype(np.float32)
    turns = [np.arange(n) % 4 == turn for turn in range(4)]
    inner = [(np.flatnonzero(~tune), np.flatnonzero(tune)) for tune in turns]
    return Training(x, rng.random(n) < expit(logit(x.T)), list(map(str, range(columns))), inner)


def test_logistic_regression_agrees_with_statsmodels():
    rows = training(lambda x: x[0] - 0.5 * x[1] - 2, 3)
    ours = fit_logistic(rows)
    theirs = sm.Logit(rows.is_case, sm.add_constant(rows.x)).fit(disp=False).params
    np.testing.assert_allclose([ours.intercept, *ours.coefficients], theirs, atol=0.01)


def test_the_lasso_meets_its_optimality_conditions_and_drops_noise():
    rows = training(lambda x: x[0] - x[1] - 2, 40)
    model = fit_lasso(rows)
    residual = rows.is_case - expit(model.margin(rows.x))
    gradient, active = residual @ rows.x, model.coefficients != 0
    np.testing.assert_allclose(
        gradient[active], gradient[0] * np.sign(model.coefficients[active]), rtol=0.03
    )
    assert np.abs(gradient[~active]).max() < 1.03 * gradient[0]
    assert abs(residual.mean()) < 1e-3
    assert model.coefficients[:2] == pytest.approx([1, -1], abs=0.2)
    assert active.sum() < 20


@pytest.mark.parametrize("penalty", [0.05, 0.001])
@pytest.mark.parametrize("strength", [1, 100])
def test_the_lasso_agrees_with_liblinear_on_collinear_or_separable_data(penalty, strength):
    rows = training(lambda x: strength * (x[0] - x[1] - 1), 6, n=800)
    x = np.column_stack([rows.x, rows.x[:, 0] + rows.x[:, 2] / 10, rows.x[:, 1], rows.x[:, 0] * 0])
    ours = solve_lasso(x, rows.is_case, penalty, LinearModel(np.zeros(9), 0))
    options = {"solver": "liblinear", "intercept_scaling": 1000, "tol": 1e-8, "max_iter": 10_000}
    theirs = LogisticRegression(C=1 / (penalty * 800), l1_ratio=1, random_state=0, **options)
    expected = theirs.fit(x.astype(float), rows.is_case).predict_proba(x)[:, 1]
    np.testing.assert_allclose(expit(ours.margin(x)), expected, atol=0.003)


def test_tuning_finds_an_interaction_and_stops_where_xgboosts_own_search_does():
    rows = training(lambda x: 2 * x[0] * x[1], 3)
    options = Boosting(**vars(OPTIONS) | {"subsample": 1})
    model = fit_boosted(rows, options, 0)
    parameters = {"objective": "binary:logistic", "eta": 0.2, "alpha": 0.1, "lambda": 0.5}
    curve = xgb.cv(
        parameters | {"max_depth": 3, "max_bin": 64},
        xgb.DMatrix(rows.x, rows.is_case),
        num_boost_round=500,
        folds=rows.inner[:2],
        early_stopping_rounds=10,
    )
    assert (model.chosen["max_depth"], model.chosen["rounds"]) == (3, len(curve))
    assert roc_auc_score(rows.is_case, model.margin(rows.x)) > 0.8


@pytest.mark.parametrize("columns", [1, 2])
def test_risk_never_falls_as_a_risk_score_rises(columns):
    model = fit_boosted(
        training(lambda x: x[0] + np.sin(4 * x[0]), columns), OPTIONS, 0, increasing=["0"]
    )
    steps = np.diff(model.margin(np.linspace(-3, 3, 200)[:, None] * np.eye(columns)[0]))
    assert steps.min() == 0 < steps.max()


def test_boosting_from_the_mean_finds_the_slice_that_matters():
    rows = training(lambda x: 2 * x[3], 8)
    margin = fit_boosted_mean(rows, OPTIONS, 0).margin(rows.x)
    assert roc_auc_score(rows.is_case, margin) > roc_auc_score(rows.is_case, rows.x[:, 3]) - 0.02


def test_unseen_levels_and_blanks_encode_safely():
    encoding = Encoding.fit(pd.DataFrame({"x": [1, 3, None, 2], "kind": ["a", "a", "b", "b"]}))
    matrix = encoding.apply(pd.DataFrame({"x": [4, None, 2], "kind": ["b", "new", None]}))
    np.testing.assert_array_equal(matrix, [[2, 0, 1], [np.nan, 0, 0], [0, 0, 0]])


@pytest.fixture
def lined_up():
    rows = training(lambda x: 2 * x[0] + x[1], 3, n=1100)
    people = pd.DataFrame(
        {"participant_id": range(1100), "fold": np.tile(np.arange(TEST, FOLDS), 100)}
    )
    passes = passes_of(people.assign(is_case=rows.is_case))
    return pd.DataFrame(rows.x[passes["participant_id"]], columns=["a", "b", "noise"]), passes


@pytest.mark.parametrize("learner", LEARNERS)
def test_held_out_people_cannot_change_a_folds_model(lined_up, learner):
    frame, passes = lined_up
    unseen = passes["is_test"] | (passes["fold"] < 2)
    before = cross_fit(LEARNERS[learner], frame, passes).describe()
    flipped = passes.assign(is_case=passes["is_case"] ^ unseen)
    after = cross_fit(
        LEARNERS[learner], frame.add(5 * unseen, axis=0).astype("f4"), flipped
    ).describe()
    assert before[0] == after[0]
    assert before[1] != after[1]


def test_shap_shares_follow_the_planted_effects(lined_up):
    frame, passes = lined_up
    fitted = cross_fit(LEARNERS["xgboost"], frame, passes)
    shares = shap_shares(fitted, frame, passes, {name: name for name in frame})
    assert shares.tolist() == pytest.approx([2 / 3, 1 / 3, 0], abs=0.08)
    assert shares.sum() == pytest.approx(1)
