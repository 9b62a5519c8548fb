CREATE TABLE reporting.model_metrics_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    split text NOT NULL,
    metric text NOT NULL,
    value double precision,
    ci_low double precision,
    ci_high double precision,
    n integer,
    n_cases integer
);
CALL reporting.add_current_view('reporting.model_metrics',
    'AUC, Brier score and observed-to-expected ratio, with 95% intervals.');

CREATE TABLE reporting.subgroup_metrics_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    split text NOT NULL,
    grouping text NOT NULL,
    subgroup text NOT NULL,
    metric text NOT NULL,
    value double precision,
    ci_low double precision,
    ci_high double precision,
    n integer,
    n_cases integer
);
CALL reporting.add_current_view('reporting.subgroup_metrics',
    'Test AUC and Brier score by sex, age band, ancestry and timing of diagnosis.');

CREATE TABLE reporting.model_comparisons_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    split text NOT NULL,
    versus text NOT NULL,
    auc_gain double precision,
    ci_low double precision,
    ci_high double precision,
    p_value double precision
);
CALL reporting.add_current_view('reporting.model_comparisons',
    'DeLong''s test of one model''s AUC against another''s, on the same people.');

CREATE TABLE reporting.calibration_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    split text NOT NULL,
    bin integer NOT NULL,
    predicted double precision,
    observed double precision,
    n integer NOT NULL
);
CALL reporting.add_current_view('reporting.calibration',
    'Mean predicted and observed risk, in bins of predicted risk.');

CREATE TABLE reporting.shap_shares_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    modality text NOT NULL,
    share double precision
);
CALL reporting.add_current_view('reporting.shap_shares',
    'Each modality''s share of the fullest XGBoost model''s mean absolute SHAP values.');

CREATE TABLE reporting.predictor_metrics_history (
    release_id text NOT NULL,
    study text NOT NULL,
    predictor text NOT NULL,
    name text NOT NULL,
    population text NOT NULL,
    split text NOT NULL,
    metric text NOT NULL,
    value double precision,
    ci_low double precision,
    ci_high double precision,
    n integer,
    n_cases integer
);
CALL reporting.add_current_view('reporting.predictor_metrics',
    'Figures for single slices, IDPs, IGSs and the PRS.');

CREATE TABLE restricted.risk_scores_history (
    release_id text NOT NULL,
    study text NOT NULL,
    participant_id text NOT NULL,
    split text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    score double precision NOT NULL CHECK (score BETWEEN 0 AND 1)
);
CALL reporting.add_current_view('restricted.risk_scores',
    'Each person''s probability of disease under each model.');
