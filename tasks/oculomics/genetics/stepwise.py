"""Stepwise regression of one trait on one region's variants, from their marginal statistics.

The model is that of Yang et al. (2012), scaled so that X'X has a unit diagonal. It is then C, the
correlations between the variants' statistics, and X'y is u, which is close to z. The joint effects
are g = inv(C) u.

A reference of m people misjudges a variant's correlation with the fitted score, whose chi-square
is g'Cg. That adds g'Cg / m to the residual variance of about 1 against which a variant is tested.
"""

from collections.abc import Generator
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from oculomics.genetics.locus_options import Cojo

MIN_DF = 10


class Stepwise:
    """Arrays have a value for each variant, and z is NaN where there is no result.

    `windows` is `2 x variants`: where each one's LD column starts and stops, which may be beyond
    the region. `ld_error` is the 1 / m above. With `is_in_sample`, the LD already shows how far two
    variants were tested in the same people.
    """

    def __init__(
        self,
        z: np.ndarray,
        n: np.ndarray,
        windows: np.ndarray,
        ld_error: float,
        options: Cojo,
        *,
        is_in_sample: bool,
    ) -> None:
        self.n, self.windows, self.ld_error, self.options = n, windows, ld_error, options
        self.is_in_sample = is_in_sample
        self.shrinkage = np.sqrt((n - 1) / (n - 2 + z * z))
        self.u, self.is_open = z * self.shrinkage, ~np.isnan(z)
        self.columns: dict[int, np.ndarray] = {}
        self.is_limited = False
        """Whether another variant would have entered, had the LD been taken as exact."""
        self._fit()

    def select(self) -> Generator[int, np.ndarray, None]:
        """Yield each variant that enters, and be sent its LD column. None can enter twice."""
        while (entrant := self._entrant()) is not None:
            self.is_open[entrant] = False
            self.columns[entrant] = yield entrant
            self._fit()
            while len(self.chosen):
                effect, error, _ = self.joint()
                margin = np.abs(effect / error) / self._critical(self.chosen, len(self.chosen))
                if margin.min() > 1:
                    break
                del self.columns[self.chosen[margin.argmin()]]
                self._fit()

    def joint(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Effects and errors in units of the marginal error, and LD's factor on their variance."""
        diagonal = np.diag(self.inverse)
        without = self.g - self.inverse * (self.g / diagonal)[:, None]
        first, stop = self.windows[:, self.chosen, None]
        is_near = (first <= self.chosen) & (self.chosen < stop)
        without *= is_near
        residual = self._residual(self.chosen, self._explained(is_near), len(self.chosen))
        variance = residual + self.ld_error * np.vecdot(without @ self.c, without)
        scale = 1 / self.shrinkage[self.chosen]
        return self.g * scale, np.sqrt(variance * diagonal) * scale, variance / residual

    def _fit(self) -> None:
        self.chosen = np.array(sorted(self.columns), int)
        self.r = self._ld(self.chosen, self.chosen)
        self.c = self.r * self._overlap(self.chosen, self.chosen)
        self.r_inverse, self.inverse = np.linalg.inv(self.r), np.linalg.inv(self.c)
        self.g = self.inverse @ self.u[self.chosen]

    def _explained(self, is_near: np.ndarray) -> np.ndarray:
        """The share of variance, less that of far signals, which no test here adjusts for."""
        whole = self.g / np.sqrt(self.n[self.chosen] - 1)
        far = whole * ~is_near
        return np.asarray(whole @ self.c @ whole - np.vecdot(far @ self.c, far)).clip(0)

    def _entrant(self) -> int | None:
        """The variant with the strongest conditional test, of those that the model can hold."""
        exact, allowing = self._conditional()
        size = len(self.chosen) + 1
        lowest = stdtrit(np.inf, self.options.p_value / 2) ** 2
        strong = np.flatnonzero(exact > lowest)
        self.is_limited = False
        for j in strong[np.argsort(-allowing[strong], kind="stable")]:
            critical = self._critical(j, size) ** 2
            if exact[j] > critical and not self._is_collinear(j):
                self.is_limited = bool(allowing[j] <= critical)
                return None if self.is_limited else int(j)
        return None

    def _conditional(self) -> np.ndarray:
        """Each variant's t squared if it were added: with the LD as exact, then with its error."""
        out = np.zeros((2, len(self.u)))
        first, stop = self.windows[:, self.chosen].clip(0, len(self.u))
        # Between two edges of windows, every variant has the same signals within its own.
        for low, high in pairwise(np.unique([0, *first, *stop, len(self.u)])):
            rows = low + np.flatnonzero(self.is_open[low:high])
            near = (first <= low) & (low < stop)
            among, g = np.ix_(near, near), self.g[near]
            r = self._ld(self.chosen[near], rows)
            c = r * self._overlap(self.chosen[near], rows)
            r2 = (self.r_inverse[among] @ r * r).sum(axis=0)
            free = 1 - (self.inverse[among] @ c * c).sum(axis=0)
            fits = (r2 <= self.options.max_collinearity) & (free > 0)
            rows, gain = rows[fits], (self.u[rows] - g @ c)[fits] ** 2 / free[fits]
            explained = self._explained(near) + gain / (self.n[rows] - 1)
            residual = self._residual(rows, explained, len(self.chosen) + 1)
            doubt = self.ld_error * (g @ self.c[among] @ g)
            out[:, rows] = gain / residual, gain / (residual + doubt)
        return out

    def _is_collinear(self, j: int) -> bool:
        """Whether adding a variant would put any of the signals over the limit."""
        r = self._ld(self.chosen, np.array([j]))[:, 0]
        weights = self.r_inverse @ r
        inflation = np.diag(self.r_inverse) + weights**2 / (1 - r @ weights)
        return bool((1 - 1 / inflation > self.options.max_collinearity).any())

    def _residual(self, rows: np.ndarray, explained: np.ndarray, size: int) -> np.ndarray:
        """As a share of the trait's variance. It is infinite if the model leaves none."""
        df = self.n[rows] - 1 - size
        variance = (1 - explained) * (self.n[rows] - 1) / np.maximum(df, 1)
        return np.where((variance > 0) & (df >= MIN_DF), variance, np.inf)

    def _critical(self, rows: np.ndarray | int, size: int) -> np.ndarray:
        df = np.maximum(self.n[rows] - 1 - size, 1)
        return np.asarray(-stdtrit(df, self.options.p_value / 2))

    def _ld(self, signals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`signals x rows`, where the rows rise."""
        r = np.zeros((len(signals), len(rows)))
        for k, j in enumerate(signals):
            within = slice(*np.searchsorted(rows, self.windows[:, j]))
            r[k, within] = self.columns[j][rows[within] - self.windows[0, j]]
        r[signals[:, None] == rows] = 1
        return r

    def _overlap(self, signals: np.ndarray, rows: np.ndarray) -> np.ndarray | float:
        """The smaller of two samples is taken to be part of the larger."""
        if self.is_in_sample:
            return 1.0
        ratio = self.n[signals, None] / self.n[rows]
        return np.asarray(np.sqrt(np.minimum(ratio, 1 / ratio)))
