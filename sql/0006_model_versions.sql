CREATE TABLE reporting.model_versions_history (
    release_id text NOT NULL,
    study text NOT NULL,
    version text NOT NULL,
    training_release text NOT NULL,
    status text NOT NULL CHECK (status IN ('published', 'replaced', 'rejected'))
);
CALL reporting.add_current_view('reporting.model_versions',
    'The model version whose scores are published, and any that it was compared with.');

CREATE TABLE reporting.model_gate_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    metric text NOT NULL,
    candidate double precision NOT NULL,
    previous double precision NOT NULL,
    change double precision NOT NULL,
    ci_low double precision,
    ci_high double precision,
    passed boolean NOT NULL,
    n integer NOT NULL,
    n_cases integer NOT NULL
);
CALL reporting.add_current_view('reporting.model_gate',
    'A retrained version''s headline models against the previous one''s, on the same test people.');
