"""Banded correlations between the variants of one chromosome."""

from dataclasses import dataclass

import numba
import numpy as np

from oculomics.errors import BadInputError
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.null_models import orthonormal_basis
from oculomics.genetics.stored import StoredArrays

BLOCK = 512
MAX_ENTRIES = 2_000_000_000


@dataclass(frozen=True)
class BandedLd(StoredArrays):
    """A symmetric matrix. Row j is `values[offsets[j]:offsets[j + 1]]`, from column `first[j]`."""

    values: np.ndarray
    offsets: np.ndarray
    first: np.ndarray
    scores: np.ndarray
    """Each variant's LD score: its sum of r2, corrected for sampling noise."""


def compute_ld(genotypes: Genotypes, covariates: np.ndarray, window_bp: int) -> BandedLd:
    """Correlations within a window, after removing the covariates that the GWAS removed too."""
    position = genotypes.variants["position"].to_numpy()
    first = np.searchsorted(position, position - window_bp)
    stop = np.searchsorted(position, position + window_bp, side="right")
    offsets = np.concatenate([[0], np.cumsum(stop - first)])
    if offsets[-1] > MAX_ENTRIES:
        raise BadInputError(
            f"A chromosome's LD would hold {offsets[-1]:,} correlations, over the limit of "
            f"{MAX_ENTRIES:,}. Use array or HapMap3 variants, or lower `genetics.ld.window_kb`."
        )
    basis = orthonormal_basis(covariates).astype(np.float32)
    values = np.empty(offsets[-1], np.float32)
    scores = np.zeros(len(position))
    window = np.empty((0, genotypes.n_people), np.float32)
    for start in range(0, len(position), BLOCK):
        end = min(start + BLOCK, len(position))
        unread = slice(start + len(window), int(stop[end - 1]))
        if unread.stop > unread.start:
            window = np.concatenate([window, _standardised(genotypes.centred(unread), basis)])
        correlations = window[: end - start] @ window.T
        df = genotypes.n_people - basis.shape[1] - 1
        _fill(values, scores, offsets, first, stop, start, correlations, df)
        window = window[end - start :]
    return BandedLd(values, offsets, first, scores)


def _standardised(centred: np.ndarray, basis: np.ndarray) -> np.ndarray:
    centred -= (centred @ basis) @ basis.T
    norm = np.sqrt(np.einsum("vp,vp->v", centred, centred))
    centred /= np.where(norm > 1e-3, norm, np.inf)[:, None]
    return centred


@numba.njit(cache=True)
def _fill(
    values: np.ndarray,
    scores: np.ndarray,
    offsets: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    start: int,
    correlations: np.ndarray,
    df: int,
) -> None:
    for j in range(start, start + len(correlations)):
        values[offsets[j] + j - first[j]] = 1
        scores[j] += 1
        for k in range(j + 1, stop[j]):
            r = correlations[j - start, k - start]
            values[offsets[j] + k - first[j]] = r
            values[offsets[k] + j - first[k]] = r
            unbiased = r * r - (1 - r * r) / df
            scores[j] += unbiased
            scores[k] += unbiased
