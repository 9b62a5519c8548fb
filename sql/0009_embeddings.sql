CREATE TABLE reporting.image_flow_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    position integer NOT NULL,
    stage text NOT NULL,
    n integer NOT NULL
);
CALL reporting.add_current_view('reporting.image_flow',
    'People left after each stage of a modality''s quality control.');

CREATE TABLE reporting.learning_curves_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    epoch integer NOT NULL,
    fit_loss double precision,
    tune_loss double precision
);
CALL reporting.add_current_view('reporting.learning_curves',
    'Each autoencoder''s training and validation loss.');

CREATE TABLE reporting.search_trials_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    trial integer NOT NULL,
    ssim double precision,
    is_best boolean NOT NULL,
    settings jsonb NOT NULL
);
CALL reporting.add_current_view('reporting.search_trials',
    'The trials of a search for an autoencoder''s settings, by validation SSIM.');

CREATE TABLE reporting.reconstruction_metrics_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    model text NOT NULL,
    split text NOT NULL,
    metric text NOT NULL,
    value double precision,
    ci_low double precision,
    ci_high double precision,
    n integer NOT NULL
);
CALL reporting.add_current_view('reporting.reconstruction_metrics',
    'How well the autoencoder, and PCA of the same size, rebuild images that they did not train on.');

CREATE TABLE reporting.imaging_bias_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    position integer NOT NULL,
    variable text NOT NULL,
    level text,
    imaged double precision,
    imaged_sd double precision,
    not_imaged double precision,
    not_imaged_sd double precision,
    test text,
    p_value double precision,
    n integer NOT NULL,
    n_imaged integer NOT NULL
);
CALL reporting.add_current_view('reporting.imaging_bias',
    'People who have an embedding, beside the rest of the cohort.');

CREATE TABLE reporting.embedding_checks_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    embedding text NOT NULL,
    mean double precision,
    sd double precision,
    skewness double precision,
    kurtosis double precision,
    normality_p double precision,
    closest text,
    correlation double precision,
    n integer NOT NULL
);
CALL reporting.add_current_view('reporting.embedding_checks',
    'Each embedding''s distribution, and the other one that it correlates with most.');

CREATE TABLE reporting.embedding_correlations_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    embedding text NOT NULL,
    other text NOT NULL,
    correlation double precision
);
CALL reporting.add_current_view('reporting.embedding_correlations',
    'Each pair of one modality''s embeddings.');

CREATE TABLE reporting.associations_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    embedding text NOT NULL,
    test text NOT NULL,
    family text NOT NULL,
    outcome text NOT NULL,
    title text NOT NULL,
    status text NOT NULL,
    estimate double precision,
    standard_error double precision,
    unadjusted double precision,
    p_value double precision,
    p_bonferroni double precision,
    q_value double precision,
    is_hit boolean NOT NULL CHECK (status = 'ok' OR NOT is_hit),
    hazards_p double precision,
    n integer NOT NULL,
    n_cases integer
);
CALL reporting.add_current_view('reporting.associations',
    'Every embedding against every trait and disease, per standard deviation of the embedding.');

CREATE TABLE reporting.trait_groups_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    family text NOT NULL,
    trait text NOT NULL,
    cluster integer
);
CALL reporting.add_current_view('reporting.trait_groups',
    'The HDBSCAN cluster of each trait within its family, or null if it has none.');

CREATE TABLE reporting.canonical_modes_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    method text NOT NULL,
    mode integer NOT NULL,
    correlation double precision,
    unadjusted double precision,
    null_correlation double precision,
    validated double precision,
    p_value double precision,
    is_kept boolean NOT NULL,
    n integer NOT NULL
);
CALL reporting.add_current_view('reporting.canonical_modes',
    'The modes that the embeddings share with the metabolites.');

CREATE TABLE reporting.canonical_loadings_history (
    release_id text NOT NULL,
    study text NOT NULL,
    modality text NOT NULL,
    method text NOT NULL,
    mode integer NOT NULL,
    side text NOT NULL,
    variable text NOT NULL,
    title text NOT NULL,
    loading double precision,
    weight double precision
);
CALL reporting.add_current_view('reporting.canonical_loadings',
    'Each embedding''s and metabolite''s part in each mode.');

CREATE TABLE restricted.embeddings_history (
    release_id text NOT NULL,
    study text NOT NULL,
    participant_id text NOT NULL,
    modality text NOT NULL,
    visit smallint NOT NULL,
    split text NOT NULL,
    vector real[] NOT NULL
);
CALL reporting.add_current_view('restricted.embeddings',
    'Each person''s embeddings, from their first left-eye image. oct_000 is vector[1].');
