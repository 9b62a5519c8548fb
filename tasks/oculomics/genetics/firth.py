"""REGENIE's approximate Firth test: the covariates' effects stay as they are in the null model."""

import numpy as np

from oculomics.genetics.blocks import Block
from oculomics.genetics.null_models import Panel
from oculomics.kernels import kernel

CELLS = 2**19
F = np.float32
FAST = {"reassoc", "contract", "arcp", "nnan", "nsz"}


class Firth:
    """Refits for a logistic panel's `people x traits`, given their penalised null models."""

    def __init__(self, panel: Panel, traits: np.ndarray, probabilities: np.ndarray) -> None:
        self.is_case = np.ascontiguousarray(traits.T == 1, F)
        self.probabilities = np.minimum(probabilities, F(1 - 1e-6))
        self.masks = np.ascontiguousarray(panel.masks.T)
        self.bases = [np.ascontiguousarray(panel.basis(d).T) for d in range(traits.shape[1])]
        self.inverse_weights = self.masks / np.maximum(panel.weights.T, F(1e-30))

    def refit(
        self, block: Block, trait: int, variants: np.ndarray, start: np.ndarray
    ) -> np.ndarray:
        """These variants' effects, and errors that make z squared the likelihood ratio."""
        basis, out = self.bases[trait], np.empty((2, len(variants)))
        unweighted = basis * self.inverse_weights[trait]
        width = max(CELLS // basis.shape[1], 8)
        for first in range(0, len(variants), width):
            part = slice(first, first + width)
            g = block.centred(variants[part])
            out[:, part] = _fit(
                g, g @ basis.T @ unweighted, self.masks[trait], self.is_case[trait],
                self.probabilities[trait], start[part],
            )  # fmt: skip
        return out


@kernel(fastmath=FAST, error_model="numpy", inline="always")
def _growth(x: np.float32) -> np.float32:
    """exp(x) - 1 in plain arithmetic, which the compiler can do for many people at once."""
    x = min(max(x, F(-16)), F(16)) * F(1 / 64)
    d = x * (F(1) + x * (F(1 / 2) + x * (F(1 / 6) + x * (F(1 / 24) + x * F(1 / 120)))))
    for _ in range(6):
        d *= d + F(2)
    return d


@kernel(fastmath=FAST, error_model="numpy", forceinline=True)
def _moments(g: np.ndarray, y: np.ndarray, null: np.ndarray, beta: float) -> tuple[float, float]:
    """The penalised score, and the information."""
    score = information = skew = F(0)
    for i in range(len(g)):
        d = _growth(F(beta) * g[i])
        p = null[i] * (F(1) + d) / (F(1) + null[i] * d)
        weight = p * (F(1) - p) * g[i] * g[i]
        score += g[i] * (y[i] - p)
        information += weight
        skew += weight * g[i] * (F(0.5) - p)
    return float(score + skew / information), float(information)


@kernel(fastmath=FAST, error_model="numpy", forceinline=True)
def _likelihood_ratio(g: np.ndarray, y: np.ndarray, null: np.ndarray, beta: float) -> float:
    """Against beta = 0. Terms are multiplied in 32s, which saves most of the logarithms."""
    products = np.ones(-(-len(g) // 32))
    gain = before = after = F(0)
    for first in range(0, len(g), len(products)):
        stop = first + len(products)
        x, case, p = g[first:stop], y[first:stop], null[first:stop]
        for i in range(len(x)):
            d, weight = _growth(F(beta) * x[i]), p[i] * (F(1) - p[i]) * x[i] * x[i]
            products[i] *= 1 + np.float64(p[i] * d)
            gain += x[i] * case[i]
            before += weight
            after += weight * (F(1) + d) / (F(1) + p[i] * d) ** 2
    return float(2 * (beta * gain - np.log(products).sum()) + np.log(after / before))


@kernel(error_model="numpy")
def _fit(
    centred: np.ndarray,
    explained: np.ndarray,
    mask: np.ndarray,
    y: np.ndarray,
    null: np.ndarray,
    start: np.ndarray,
) -> np.ndarray:
    out = np.empty((2, len(start)))
    for j in range(len(start)):
        g = explained[j]
        for i in range(len(g)):
            g[i] = (centred[j, i] - g[i]) * mask[i]
        beta, low, high = min(max(np.float64(start[j]), -3), 3), -np.inf, np.inf
        for _ in range(60):
            score, information = _moments(g, y, null, beta)
            low, high = (beta, high) if score > 0 else (low, beta)
            step = min(max(score / information, -1), 1)
            beta = beta + step if low <= beta + step <= high else (low + high) / 2
            # Newton's method squares its error, unless the penalty matters.
            if abs(step) * np.sqrt(information) < (0.05 if information > 100 else 0.002):
                break
        out[0, j] = beta
        out[1, j] = abs(beta) / np.sqrt(max(_likelihood_ratio(g, y, null, beta), 1e-12))
    return out
