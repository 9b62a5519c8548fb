"""P-values as logarithms, which cannot underflow."""

import math

import numpy as np

from oculomics.kernels import kernel


@kernel(error_model="numpy")
def log10_p(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Minus log10 of the two-sided p-value of a t statistic, or of a z-score where df is infinite.

    A t becomes a z by Hill's series (1970), which is good to four digits of p from df = 10.
    """
    out = np.empty(len(statistic), np.float32)
    for k in range(len(out)):
        z = abs(np.float64(statistic[k]))
        if df[k] < np.inf:
            a = df[k] - 0.5
            y, b = a * math.log1p(z * z / df[k]), 48 * a * a
            tail = (((0.4 * y + 3.3) * y + 24) * y + 85.5) / (0.8 * y * y + 100 + b)
            z = ((y + 3 - tail) / b + 1) * math.sqrt(y)
        if z < 35:
            out[k] = abs(math.log10(math.erfc(z / math.sqrt(2))))
        else:
            out[k] = (z * z / 2 + math.log(z * math.sqrt(math.pi / 2)) + 1 / (z * z)) / math.log(10)
    return out
