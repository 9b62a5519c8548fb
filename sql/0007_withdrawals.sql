CREATE TABLE reporting.withdrawals (
    lists text PRIMARY KEY,
    n_listed integer NOT NULL,
    n_rows bigint NOT NULL,
    began_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
COMMENT ON TABLE reporting.withdrawals IS
    'Each purge: a digest of the lists, the people on them, and the rows that it deleted here.';
GRANT SELECT ON reporting.withdrawals TO oculomics_reporting, oculomics_restricted;
