"""Banded correlations between the variants of one chromosome."""

from pathlib import Path

import numpy as np

from oculomics.errors import BadInputError
from oculomics.genetics.banded import ROWS, UNIT, BandedLd
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.null_models import orthonormal_basis
from oculomics.genetics.options import LdWindow
from oculomics.genetics.stored import allocate
from oculomics.kernels import kernel

BLOCK = 256
MAX_ENTRIES = 2_000_000_000


def compute_ld(
    genotypes: Genotypes,
    window: LdWindow,
    folder: Path,
    covariates: np.ndarray | None = None,
    signs: np.ndarray | None = None,
) -> BandedLd:
    """Store correlations within a window, after removing any covariates that the GWAS removed.

    Variants must be in order of position. A sign of -1 counts a variant's other allele.
    """
    place, reach = genotypes.variants["cm"].to_numpy(), window.window_cm
    if not np.ptp(place) or (np.diff(place) < 0).any():
        place, reach = genotypes.variants["position"].to_numpy(), 1_000 * window.window_kb
    stop = np.searchsorted(place, place + reach, side="right")
    first = np.searchsorted(stop, np.arange(len(place)), side="right")
    variant = np.arange(len(place))
    left = first[::ROWS] // ROWS * ROWS
    right = np.maximum.reduceat(stop, variant[::ROWS])
    widths = np.minimum(-(-right // ROWS) * ROWS, len(place)) - left
    offsets = np.concatenate([[0], np.cumsum(ROWS * widths)])
    origins = (offsets[:-1] - left)[variant // ROWS] + variant % ROWS * widths[variant // ROWS]
    if offsets[-1] > MAX_ENTRIES:
        raise BadInputError(
            f"Chromosome {genotypes.chromosome}'s LD would hold {offsets[-1]:,} correlations, over "
            f"the limit of {MAX_ENTRIES:,}. Give a list of variants such as HapMap3, or a "
            "narrower window."
        )
    covariates = np.empty((genotypes.n_people, 0)) if covariates is None else covariates
    basis = orthonormal_basis(covariates).astype(np.float32)
    values = allocate(folder, "values", offsets[-1], dtype=np.int16)
    ld = BandedLd(values, offsets, left, np.zeros(len(place)))
    df, held = genotypes.n_people - basis.shape[1] - 1, np.empty((0, len(basis)), np.float32)
    for span in genotypes.spans(BLOCK):
        rows = len(place[span])
        if len(held) < (needed := stop[span][-1] - span.start):
            unread = slice(span.start + len(held), span.start + needed + 4 * BLOCK)
            more = standardised(genotypes[unread].read().centred(), basis)
            held = np.concatenate([held, more if signs is None else more * signs[unread, None]])
        correlations = held[:rows] @ held[:needed].T
        _fill(ld.values, ld.scores, origins, first, stop, span.start, correlations, df)
        held = held[rows:]
    ld.save(folder)
    return ld


def standardised(centred: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove the covariates from each row in place, and give it unit length, or none."""
    if basis.shape[1] > 1:
        for first in range(0, len(centred), 32):
            centred[first : first + 32] -= centred[first : first + 32] @ basis @ basis.T
    norm = np.sqrt(np.vecdot(centred, centred))
    centred *= 1 / np.where(norm > 0.05, norm, np.inf)[:, None]
    return centred


@kernel(fastmath=True)
def _fill(
    values: np.ndarray,
    scores: np.ndarray,
    origins: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    start: int,
    correlations: np.ndarray,
    df: int,
) -> None:
    """Write some rows from the diagonal on, and their mirror image. The rows are then whole.

    Row j's column k is at `origins[j] + k`.
    """
    end = start + len(correlations)
    for k in range(start, stop[end - 1]):
        low = max(start, first[k])
        row, column = values[origins[k] + low :], correlations[low - start :, k - start]
        for j in range(min(k, end) - low):
            row[j] = _rounded(column[j])
    for j in range(start, end):
        row = values[origins[j] + first[j] : origins[j] + stop[j]]
        right, source = row[j - first[j] :], correlations[j - start, j - start :]
        for k in range(len(right)):
            right[k] = _rounded(source[k])
        right[0], squares = UNIT, 0.0
        for k in range(len(row)):
            squares += (row[k] / UNIT) ** 2
        scores[j] = squares - (len(row) - squares) / df


@kernel(fastmath=True, inline="always")
def _rounded(r: np.float32) -> np.int16:
    return np.int16(np.rint(min(max(r, np.float32(-1)), np.float32(1)) * np.float32(UNIT)))
