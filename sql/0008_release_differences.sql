CREATE TABLE reporting.cohort_changes_history (
    release_id text NOT NULL,
    study text NOT NULL,
    previous_release text NOT NULL,
    position integer NOT NULL,
    change text NOT NULL,
    n integer NOT NULL,
    n_cases integer
);
CALL reporting.add_current_view('reporting.cohort_changes',
    'People lost and added since the previous release, and those whose outcome or images changed.');

CREATE TABLE reporting.score_shifts_history (
    release_id text NOT NULL,
    study text NOT NULL,
    previous_release text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    n integer NOT NULL,
    previous_mean double precision NOT NULL,
    mean double precision NOT NULL,
    mean_absolute_change double precision NOT NULL,
    correlation double precision
);
CALL reporting.add_current_view('reporting.score_shifts',
    'How XGBoost''s scores moved, among people in the same population of both releases.');

CREATE TABLE reporting.metric_shifts_history (
    release_id text NOT NULL,
    study text NOT NULL,
    previous_release text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    split text NOT NULL,
    metric text NOT NULL,
    previous double precision,
    value double precision,
    change double precision,
    previous_n integer,
    previous_n_cases integer,
    n integer,
    n_cases integer
);
CALL reporting.add_current_view('reporting.metric_shifts',
    'Each metric beside the previous release''s. Each is of its own release''s people.');

CREATE TABLE reporting.roc_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    features text NOT NULL,
    learner text NOT NULL,
    split text NOT NULL,
    false_positive_rate double precision NOT NULL,
    sensitivity double precision NOT NULL
);
CALL reporting.add_current_view('reporting.roc',
    'Each model''s sensitivity, at every hundredth of the false positive rate.');
