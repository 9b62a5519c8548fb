-- Each result has a `<name>_history` table that holds every release, and a `<name>` view of each
-- study's current one.

CREATE SCHEMA restricted;

DO $$
DECLARE
    wanted text;
BEGIN
    -- Roles belong to the whole server, so another database may have made them already.
    FOREACH wanted IN ARRAY ARRAY['oculomics_reporting', 'oculomics_restricted'] LOOP
        IF to_regrole(wanted) IS NULL THEN
            EXECUTE format('CREATE ROLE %I NOLOGIN', wanted);
        END IF;
    END LOOP;
END $$;

GRANT USAGE ON SCHEMA reporting TO oculomics_reporting, oculomics_restricted;
GRANT USAGE ON SCHEMA restricted TO oculomics_restricted;

CREATE TABLE reporting.releases (
    release_id text NOT NULL,
    study text NOT NULL,
    cohort text NOT NULL,
    is_current boolean NOT NULL,
    is_simulated boolean NOT NULL,
    digest text NOT NULL,
    first_published_at timestamptz NOT NULL DEFAULT now(),
    published_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (study, release_id)
);
CREATE UNIQUE INDEX one_current_release ON reporting.releases (study) WHERE is_current;
GRANT SELECT ON reporting.releases TO oculomics_reporting, oculomics_restricted;

CREATE PROCEDURE reporting.add_current_view(name text, about text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'CREATE VIEW %1$s AS SELECT h.* FROM %1$s_history h
         JOIN reporting.releases r USING (study, release_id) WHERE r.is_current', name);
    EXECUTE format('COMMENT ON VIEW %s IS %L', name, about);
    EXECUTE format('GRANT SELECT ON %1$s, %1$s_history TO oculomics_restricted', name);
    IF name LIKE 'reporting.%' THEN
        EXECUTE format('GRANT SELECT ON %1$s, %1$s_history TO oculomics_reporting', name);
    END IF;
END $$;
REVOKE ALL ON PROCEDURE reporting.add_current_view FROM PUBLIC;

CREATE TABLE reporting.cohort_flow_history (
    release_id text NOT NULL,
    study text NOT NULL,
    position integer NOT NULL,
    stage text NOT NULL,
    n integer NOT NULL,
    n_cases integer
);
CALL reporting.add_current_view('reporting.cohort_flow',
    'People left after each stage. Cases are not counted among people who withdrew.');

CREATE TABLE reporting.cohort_splits_history (
    release_id text NOT NULL,
    study text NOT NULL,
    population text NOT NULL,
    split text NOT NULL,
    n integer NOT NULL,
    n_cases integer NOT NULL
);
CALL reporting.add_current_view('reporting.cohort_splits',
    'People in each population and split.');

CREATE TABLE reporting.cohort_characteristics_history (
    release_id text NOT NULL,
    study text NOT NULL,
    position integer NOT NULL,
    variable text NOT NULL,
    level text,
    cases double precision,
    cases_sd double precision,
    controls double precision,
    controls_sd double precision
);
CALL reporting.add_current_view('reporting.cohort_characteristics',
    'Cases beside controls: a mean and SD for a number, a share for a level.');

CREATE TABLE reporting.warnings_history (
    release_id text NOT NULL,
    study text NOT NULL,
    position integer NOT NULL,
    message text NOT NULL
);
CALL reporting.add_current_view('reporting.warnings',
    'What to be wary of in a release''s results.');

CREATE TABLE restricted.cohort_history (
    release_id text NOT NULL,
    study text NOT NULL,
    participant_id text NOT NULL,
    split text NOT NULL,
    fold smallint,
    is_case boolean NOT NULL,
    population text NOT NULL
);
CALL reporting.add_current_view('restricted.cohort',
    'Everyone in the cohort. Test people have no fold.');
