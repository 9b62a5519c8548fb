"""The names that files give to chromosomes."""

import numpy as np
import pandas as pd

AUTOSOMES = {
    f"{prefix}{number:0{width}}": number
    for number in range(1, 23)
    for prefix in ("", "chr")
    for width in (1, 2)
}


def autosome_numbers(names: pd.Series) -> np.ndarray:
    """1 to 22 for `1`, `01`, `1.0` or `chr1` and so on, and 0 for anything else."""
    codes, distinct = pd.factorize(names)
    numbers = [AUTOSOMES.get(name.lower().removesuffix(".0"), 0) for name in distinct]
    return np.array([*numbers, 0], np.int8)[codes]
