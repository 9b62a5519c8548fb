CREATE TABLE reporting.architecture_metrics_history (
    release_id text NOT NULL,
    study text NOT NULL,
    architecture text NOT NULL,
    is_chosen boolean NOT NULL,
    validation_auc double precision NOT NULL,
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
CALL reporting.add_current_view('reporting.architecture_metrics',
    'Each compared architecture''s IDS, alone and fused, among people with images.');
