"""What the report calls things, and how it links them."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from oculomics.evaluation.estimate import Z95
from oculomics.report.page import Link

MODALITIES = {"oct": "OCT", "fundus": "Fundus"}
METHODS = {"cca": "CCA", "sparse_pls": "Sparse PLS"}


def linked(embedding: str, featured: Collection[str]) -> str | Link:
    """An embedding's name, which leads to its own section if it has one."""
    return Link(embedding, embedding) if embedding in featured else embedding


def with_intervals(tests: pd.DataFrame) -> pd.DataFrame:
    """Adds `strength` to rank by, and `value` with its bounds. A Cox model's is a hazard ratio."""
    estimate, error = tests["estimate"], tests["standard_error"]
    bounds = pd.DataFrame(
        {"value": estimate, "ci_low": estimate - Z95 * error, "ci_high": estimate + Z95 * error}
    )
    is_cox = tests["test"] == "cox"
    bounds[is_cox] = np.exp(bounds[is_cox])
    z = estimate / error
    return tests.join(bounds).assign(z=z, strength=z.abs(), decimals=2)
