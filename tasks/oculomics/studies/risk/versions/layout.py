"""Where each part lies in a version's folder. Moving one is a new `manifest.FORMAT`."""

GENETICS = "genetics"
"""The PRS and the IGSs, with `WEIGHTS`, `ADJUSTMENT` and `SCALERS` below it."""
OUTSIDE = "outside"
"""The same three, under each outside score's name."""
WEIGHTS, ADJUSTMENT, SCALERS = "weights", "adjustment", "scalers.parquet"
LOADINGS = "loadings.parquet"
NETWORKS, AGGREGATION = "networks", "aggregation.json"
"""Below `ids` and `fundus`."""
DETAILS = "details"
"""A bundle of the training run's aggregates, which later reports show."""
NOTES = "notes.json"
METRICS, THRESHOLDS = "metrics.parquet", "thresholds.parquet"
QUANTILES = "quantiles.parquet"
"""Of the training release's scores, for percentiles."""


def autoencoder(modality: str) -> str:
    """The one behind that modality's embeddings."""
    return f"embeddings/{modality}"


def fusion(population: str, learner: str) -> str:
    """One learner's five models of every combination of predictors."""
    return f"fusion/{population}_{learner}.json"
