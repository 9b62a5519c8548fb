"""Every trait and fold tested together, in one pass over the genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from oculomics.genetics.genotypes import Genotypes, centre, mean_dosages
from oculomics.genetics.null_models import Panel
from oculomics.genetics.stored import StoredArrays


@dataclass(frozen=True)
class Sumstats(StoredArrays):
    """Marginal effects per ALT allele. They are NaN where a variant or a trait does not vary."""

    beta: np.ndarray
    """`variants x tests`, in the trait's units or as log odds ratios."""
    se: np.ndarray
    effective_n: np.ndarray
    """For each test."""
    mean_dosage: np.ndarray
    """For each variant, among the people read."""

    @property
    def z(self) -> np.ndarray:
        """`variants x tests`."""
        z: np.ndarray = self.beta / self.se
        return z


def run_gwas(genotypes: Genotypes, panels: Sequence[Panel]) -> Sumstats:
    """Test every variant against the panels' tests, which come back side by side in order.

    Linear tests are least squares on the people with a call. Logistic ones are score tests, whose
    `beta` is one Newton step from the null model.
    """
    effective_n = np.concatenate([panel.effective_n for panel in panels])
    beta = np.empty((genotypes.n_variants, len(effective_n)), np.float32)
    se = np.empty_like(beta)
    mean_dosage = np.empty(genotypes.n_variants, np.float32)
    testers = [_Tester(panel, genotypes.columns(panel.people)) for panel in panels]
    for block in genotypes.blocks():
        dosages = genotypes.dosages(block)
        mean_dosage[block] = mean_dosages(dosages, genotypes.columns())
        results = [tester.test(dosages, mean_dosage[block]) for tester in testers]
        beta[block], se[block] = np.concatenate(results, axis=2)
    return Sumstats(beta, se, effective_n, mean_dosage)


class _Tester:
    def __init__(self, panel: Panel, columns: np.ndarray) -> None:
        self.panel, self.columns = panel, columns
        residuals = panel.columns[:, panel.bounds[-1] :]
        self.total_squares = np.square(residuals).sum(axis=0, dtype=float)
        self.df = panel.weights.sum(axis=0, dtype=float) - np.diff(panel.bounds) - 1

    def test(self, dosages: np.ndarray, means: np.ndarray) -> np.ndarray:
        panel = self.panel
        g = centre(dosages, self.columns, means)
        products = g @ panel.columns
        squares = np.square(g, out=g) @ panel.weights
        u, v, lost_squares, lost_people = _adjust(
            dosages, self.columns, products, squares, panel.columns, panel.weights, panel.bounds,
            panel.design_of,
        )  # fmt: skip
        # What is left of a variant that does not vary is float32 rounding.
        v = np.where(v > 1e-4 * squares, v, np.nan)[:, panel.design_of]
        v[:, self.total_squares == 0] = np.nan
        variance = 1.0
        if panel.is_linear:
            df = (self.df - lost_people)[:, panel.design_of]
            residual_squares = self.total_squares - lost_squares - u * u / v
            variance = np.maximum(residual_squares, 1e-12 * self.total_squares) / np.maximum(df, 1)
        return np.stack([u / v, np.sqrt(variance / v)])


@numba.njit(cache=True, fastmath=True, nogil=True)
def _adjust(
    dosages: np.ndarray,
    people: np.ndarray,
    products: np.ndarray,
    squares: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    design_of: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each variant's score U and information V, adjusted for covariates and for missing calls.

    Leaving out a person with no call equals giving them the genotype that their covariates predict.
    That correction touches only the missing cells, and its error is of second order in their share.
    """
    first = bounds[-1]
    u = products[:, first:].astype(np.float64)
    v = squares.astype(np.float64)
    lost_squares, lost_people = np.zeros_like(u), np.zeros_like(v)
    predicted = np.empty(v.shape[1])
    for variant in range(len(dosages)):
        a = products[variant]
        for d in range(v.shape[1]):
            for k in range(bounds[d], bounds[d + 1]):
                v[variant, d] -= np.float64(a[k]) ** 2
        for person, column in enumerate(people):
            if dosages[variant, column] >= 0:
                continue
            row = columns[person]
            for d, weight in enumerate(weights[person]):
                predicted[d] = 0
                if weight > 0:
                    for k in range(bounds[d], bounds[d + 1]):
                        predicted[d] += row[k] * a[k]
                    predicted[d] /= weight
                    v[variant, d] -= weight * predicted[d] ** 2
                    lost_people[variant, d] += 1
            for test, d in enumerate(design_of):
                u[variant, test] += predicted[d] * row[first + test]
                lost_squares[variant, test] += row[first + test] ** 2
    return u, v, lost_squares, lost_people
