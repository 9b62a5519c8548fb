CREATE TABLE reporting.step_runs (
    release_id text,
    study text NOT NULL,
    run_id text NOT NULL,
    step text NOT NULL,
    launcher text NOT NULL,
    outcome text NOT NULL CHECK (outcome IN ('ran', 'cached', 'refused', 'failed')),
    elapsed_seconds double precision NOT NULL,
    seconds double precision,
    peak_memory_bytes bigint,
    finished_at timestamptz NOT NULL
);
COMMENT ON TABLE reporting.step_runs IS
    'Every attempt at a step. Elapsed time includes its launch; seconds and memory are its own work.';
GRANT SELECT ON reporting.step_runs TO oculomics_reporting, oculomics_restricted;
