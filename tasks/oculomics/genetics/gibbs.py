"""LDpred2's Gibbs sampler, for a few chains that share each read of the LD."""

from collections.abc import Sequence

import numba
import numpy as np

from oculomics.genetics.ld import BandedLd

F = np.float32


class Chains:
    """Chains on one chromosome. Arrays are `chains x variants`, on the scale of correlations."""

    def __init__(self, ld: BandedLd, marginal: np.ndarray, n: np.ndarray) -> None:
        """A marginal effect of NaN leaves that variant out. `n` may have a single column."""
        self.ld, self.n = ld, n.astype(F)
        self.is_tested = ~np.isnan(marginal)
        self.marginal = np.ascontiguousarray(np.nan_to_num(marginal), F)
        self.unexplained = self.marginal.copy()
        """Each marginal effect, less what the current effects explain of it."""
        self.current, self.residual, self.total = np.zeros((3, *marginal.shape), F)

    def set_prior(self, p: np.ndarray, variance: np.ndarray) -> None:
        """A share p of variants have effects, which are normal with this variance."""
        signal = self.n * variance[:, None].astype(F)
        self.shrink = signal / (1 + signal)
        self.spread = np.sqrt(self.shrink / self.n)
        self.slope = self.n * self.shrink / 2
        odds = np.log(p / np.maximum(1 - p, 1e-12)).astype(F)[:, None]
        self.prior = np.where(self.is_tested, odds - np.log1p(signal) / 2, F(-1e30))

    def sweep(
        self, rngs: Sequence[np.random.Generator], is_live: np.ndarray, damping: float
    ) -> None:
        """Draw every effect once, with a generator for each chain or one for all.

        Damping below 1 shrinks the LD's off-diagonal, and makes effects change sign through zero.
        """
        uniform = np.array([rng.random(len(self.ld.first), F) for rng in rngs]) + F(2**-25)
        logistic = np.log(uniform / np.maximum(1 - uniform, F(2**-25)))
        normal = np.array([rng.standard_normal(len(self.ld.first), F) for rng in rngs])
        _sweep(
            self.ld.values, self.ld.offsets, self.ld.first, self.unexplained, self.current,
            self.residual, self.prior, self.slope, self.shrink, self.spread, logistic, normal,
            np.flatnonzero(is_live), F(damping),
        )  # fmt: skip

    def record(self) -> None:
        """Add each effect's conditional mean, which is less noisy than its draw."""
        against = np.minimum(-self.prior - self.slope * np.square(self.residual), F(60))
        self.total += self.shrink * self.residual / (1 + np.exp(np.maximum(against, F(-60))))


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _sweep(
    values: np.ndarray,
    offsets: np.ndarray,
    first: np.ndarray,
    unexplained: np.ndarray,
    current: np.ndarray,
    residual: np.ndarray,
    prior: np.ndarray,
    slope: np.ndarray,
    shrink: np.ndarray,
    spread: np.ndarray,
    logistic: np.ndarray,
    normal: np.ndarray,
    live: np.ndarray,
    damping: np.float32,
) -> None:
    for j in range(len(first)):
        at = min(j, slope.shape[1] - 1)
        for c in live:
            stream, old, new = min(c, len(normal) - 1), current[c, j], F(0)
            r = residual[c, j] = unexplained[c, j] + old
            if prior[c, j] + slope[c, at] * r * r > logistic[stream, j]:
                new = shrink[c, at] * r + spread[c, at] * normal[stream, j]
                new = F(0) if damping < 1 and new * old < 0 else new
            if new != old:
                row, change = values[offsets[j] : offsets[j + 1]], damping * (new - old)
                band = unexplained[c, first[j] : first[j] + len(row)]
                for k in range(len(row)):
                    band[k] -= change * row[k]
                current[c, j], unexplained[c, j] = new, r - new
