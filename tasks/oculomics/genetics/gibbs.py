"""LDpred2's Gibbs sampler, for a few chains that share each read of the LD."""

from collections.abc import Sequence

import numpy as np

from oculomics.genetics.banded import ROWS, UNIT, BandedLd
from oculomics.kernels import kernel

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
        uniform = np.array([rng.random(len(self.ld), F) for rng in rngs]) + F(2**-25)
        logistic = np.log(uniform / np.maximum(1 - uniform, F(2**-25)))
        normal = np.array([rng.standard_normal(len(self.ld), F) for rng in rngs])
        _sweep(
            self.ld.values, self.ld.offsets, self.ld.first, self.unexplained, self.current,
            self.residual, self.prior, self.slope, self.shrink, self.spread, logistic, normal,
            np.flatnonzero(is_live), F(damping),
        )  # fmt: skip

    def record(self) -> None:
        """Add each effect's conditional mean, which is less noisy than its draw."""
        against = np.minimum(-self.prior - self.slope * np.square(self.residual), F(60))
        self.total += self.shrink * self.residual / (1 + np.exp(np.maximum(against, F(-60))))


@kernel(fastmath={"reassoc", "contract"})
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
    """Within a rectangle only its own variants are kept up to date. The rest catch up after it."""
    near, changes, changed = np.empty(ROWS, F), np.empty(ROWS, F), np.empty(ROWS, np.int64)
    each_n = int(slope.shape[1] > 1)
    for b in range(len(first)):
        rows, top = values[offsets[b] : offsets[b + 1]].reshape(ROWS, -1), b * ROWS
        size, diagonal = min(ROWS, current.shape[1] - top), top - first[b]
        for c in live:
            stream, count = min(c, len(normal) - 1), 0
            for i in range(size):
                near[i] = unexplained[c, top + i]
            for i in range(size):
                j, at = top + i, (top + i) * each_n
                old, new = current[c, j], F(0)
                r = residual[c, j] = near[i] + old
                if prior[c, j] + slope[c, at] * r * r > logistic[stream, j]:
                    new = shrink[c, at] * r + spread[c, at] * normal[stream, j]
                    new = F(0) if damping < 1 and new * old < 0 else new
                if new != old:
                    current[c, j], change = new, (new - old) * damping * F(1 / UNIT)
                    unexplained[c, j] -= (new - old) * (F(1) - damping)
                    changed[count], changes[count] = i, change
                    count += 1
                    for k in range(np.uint64(size)):
                        near[k] -= change * F(rows[i, np.uint64(diagonal) + k])
            if count:
                _subtract(unexplained[c, first[b] :], rows, changed[:count], changes)


@kernel(fastmath={"contract"}, forceinline=True)
def _subtract(band: np.ndarray, rows: np.ndarray, which: np.ndarray, by: np.ndarray) -> None:
    """Four rows at a time, to save writes. Taking them far apart makes four long runs of reads."""
    gap = len(which) // 4
    for n in range(gap):
        a, b, c, d = n, n + gap, n + 2 * gap, n + 3 * gap
        wa, wb, wc, wd = by[a], by[b], by[c], by[d]
        ra, rb, rc, rd = rows[which[a]], rows[which[b]], rows[which[c]], rows[which[d]]
        for k in range(len(ra)):
            band[k] = band[k] - wa * F(ra[k]) - wb * F(rb[k]) - wc * F(rc[k]) - wd * F(rd[k])
    for n in range(4 * gap, len(which)):
        row, weight = rows[which[n]], by[n]
        for k in range(len(row)):
            band[k] -= weight * F(row[k])
