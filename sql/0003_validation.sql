CREATE TABLE reporting.validation_results (
    release_id text NOT NULL,
    study text NOT NULL,
    kind text NOT NULL,
    subject text NOT NULL,
    rule text NOT NULL,
    passed boolean NOT NULL,
    n_failed integer,
    n integer,
    message text NOT NULL,
    checked_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE reporting.validation_results IS
    'The latest verdicts on every release, whether it was published or refused.';
GRANT SELECT ON reporting.validation_results TO oculomics_reporting, oculomics_restricted;

CREATE TABLE reporting.release_profile_history (
    release_id text NOT NULL,
    study text NOT NULL,
    subject text NOT NULL,
    statistic text NOT NULL,
    value double precision NOT NULL,
    n integer NOT NULL
);
CALL reporting.add_current_view('reporting.release_profile',
    'The counts and distributions that the next release is compared with.');
