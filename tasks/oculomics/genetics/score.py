"""Many polygenic scores in one pass over the genotypes."""

import numpy as np

from oculomics.genetics.genotypes import Genotypes


def score(genotypes: Genotypes, weights: np.ndarray, mean_dosage: np.ndarray) -> np.ndarray:
    """`people x scores` from `variants x scores` weights per ALT allele.

    Dosages are centred on `mean_dosage`, which should come from the people who trained the weights.
    A missing call therefore counts as that mean, and nobody's score depends on who else is scored.
    """
    totals = np.zeros((genotypes.n_people, weights.shape[1]), np.float32)
    for block in genotypes.blocks():
        centred = genotypes.centred(block, mean_dosage[block])
        totals += centred.T @ np.ascontiguousarray(weights[block], np.float32)
    return totals
