"""LDpred2's grid model (Prive et al. 2020), with every chain run side by side."""

from dataclasses import dataclass

import numba
import numpy as np

from oculomics.genetics.gwas import Sumstats
from oculomics.genetics.ld import BandedLd
from oculomics.genetics.options import LdpredGrid
from oculomics.genetics.stored import StoredArrays

TILE = 8
"""Chains that share one read of each LD row."""
H2_RANGE = 0.01, 1.0


@dataclass(frozen=True)
class Candidates(StoredArrays):
    """One chromosome's posterior mean effects, for each test and each p."""

    weights: np.ndarray
    """`tests x p x variants`, per ALT allele. They are 0 for a chain that diverged."""
    diverged: np.ndarray
    """`tests x p`."""


def fit_grid(
    sumstats: Sumstats,
    ld: BandedLd,
    h2: np.ndarray,
    genome_variants: int,
    grid: LdpredGrid,
    rng: np.random.Generator,
) -> Candidates:
    """Shrink one chromosome's marginal effects, given each test's genome-wide heritability.

    All chains use the same random numbers. Each is still a valid sampler, and its result depends
    neither on which other tests are in the batch nor on the number of threads.
    """
    n = np.maximum(sumstats.effective_n, 1)
    scale = np.sqrt(n.astype(np.float32) * np.square(sumstats.se) + np.square(sumstats.beta)).T
    marginal = np.ascontiguousarray(np.nan_to_num(sumstats.beta.T / scale))
    tests, variants = marginal.shape
    test, p = np.repeat(np.arange(tests), len(grid.p)), np.tile(grid.p, tests)
    prior_variance = np.clip(np.nan_to_num(h2), *H2_RANGE)[test] / (genome_variants * p)
    draws = grid.burn_in + grid.sweeps, variants
    logistic = rng.logistic(size=draws).astype(np.float32)
    normal = rng.standard_normal(draws, dtype=np.float32)
    effects, diverged = _gibbs(
        ld.values, ld.offsets, ld.first, marginal, test, n[test], prior_variance,
        np.minimum(p, 1 - 1e-12), logistic, normal, grid.burn_in,
    )  # fmt: skip
    weights = effects.reshape(tests, len(grid.p), variants)
    weights *= np.nan_to_num(scale)[:, None]
    return Candidates(weights, diverged.reshape(tests, len(grid.p)))


@numba.njit(cache=True, fastmath={"reassoc", "contract", "arcp", "afn"}, parallel=True)
def _gibbs(
    values: np.ndarray,
    offsets: np.ndarray,
    first: np.ndarray,
    marginal: np.ndarray,
    test: np.ndarray,
    n: np.ndarray,
    prior_variance: np.ndarray,
    p: np.ndarray,
    logistic: np.ndarray,
    normal: np.ndarray,
    burn_in: int,
) -> tuple[np.ndarray, np.ndarray]:
    chains, variants = len(test), marginal.shape[1]
    average = np.zeros((chains, variants), np.float32)
    diverged = np.zeros(chains, np.bool_)
    signal = n * prior_variance
    shrink = (signal / (1 + signal)).astype(np.float32)
    spread = np.sqrt(shrink / n).astype(np.float32)
    slope = (0.5 * n * shrink).astype(np.float32)
    prior_log_odds = (np.log(p / (1 - p)) - 0.5 * np.log1p(signal)).astype(np.float32)
    share = np.float32(1 / (len(normal) - burn_in))
    for tile in numba.prange((chains + TILE - 1) // TILE):
        low, high = tile * TILE, min(chains, (tile + 1) * TILE)
        current = np.zeros((high - low, variants), np.float32)
        # Each variant's marginal effect, less what the current effects explain of it.
        left = np.empty_like(current)
        for c in range(low, high):
            left[c - low] = marginal[test[c]]
        for sweep in range(len(normal)):
            for j in range(variants):
                row = values[offsets[j] : offsets[j + 1]]
                for c in range(low, high):
                    if diverged[c] or marginal[test[c], j] == 0:
                        continue
                    residual = left[c - low, j] + current[c - low, j]
                    log_odds = prior_log_odds[c] + slope[c] * residual * residual
                    mean = shrink[c] * residual
                    if sweep >= burn_in:
                        average[c, j] += share * mean / (np.float32(1) + np.exp(-log_odds))
                    drawn = np.float32(0)
                    if log_odds > logistic[sweep, j]:
                        drawn = mean + spread[c] * normal[sweep, j]
                    change = drawn - current[c - low, j]
                    if change != 0:
                        current[c - low, j] = drawn
                        band = left[c - low, first[j] : first[j] + len(row)]
                        for k in range(len(row)):
                            band[k] -= change * row[k]
            for c in range(low, high):
                # Joint effects cannot outweigh the marginal ones and the prior by this much.
                limit = 2 * _squares(marginal[test[c]]) + 10 * prior_variance[c] * p[c] * variants
                if not diverged[c] and not _squares(current[c - low]) <= limit:
                    diverged[c] = True
                    average[c] = 0
    return average, diverged


@numba.njit(cache=True, fastmath={"reassoc", "contract"})
def _squares(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value * value
    return total
