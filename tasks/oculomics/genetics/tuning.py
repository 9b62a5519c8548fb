"""How well candidate scores predict their traits, in people who did not train them."""

import numpy as np

from oculomics.genetics.null_models import orthonormal_basis


def choose(merit: np.ndarray | float, diverged: np.ndarray) -> np.ndarray:
    """Each test's best candidate among those that did not diverge, from `tests x candidates`."""
    best: np.ndarray = np.where(diverged, -np.inf, np.nan_to_num(merit)).argmax(axis=1)
    return best


def correlations(scores: np.ndarray, traits: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """`tests x candidates` partial correlations, from `people x tests x candidates` scores."""
    result = np.zeros(scores.shape[1:])
    for test, trait in enumerate(traits.T):
        if (known := ~np.isnan(trait)).any():
            both = adjusted(np.column_stack([trait[known], scores[known, test]]), covariates[known])
            both /= np.maximum(np.linalg.norm(both, axis=0), 1e-30)
            result[test] = both[:, 0] @ both[:, 1:]
    return result


def adjusted(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Residuals. With too few people to adjust, they are only centred."""
    basis = orthonormal_basis(covariates)
    if 2 * basis.shape[1] > len(basis):
        basis = orthonormal_basis(covariates[:, :0])
    residuals: np.ndarray = values - basis @ (basis.T @ values)
    return residuals
