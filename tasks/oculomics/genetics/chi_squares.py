"""The distribution of a weighted sum of independent chi-squares with one degree of freedom.

Its moment generating function is inverted along a hyperbola through the saddlepoint. Nothing
cancels there, as it does in Imhof's integral, so the relative error stays small in either tail.
"""

import cmath
import math

import numpy as np
from scipy.special import ndtri_exp

from oculomics.kernels import kernel

STEP, BEND, MAX_NODES, TOLERANCE = 0.16, 0.4, 100, 1e-8
"""The trapezoid rule along the hyperbola, which leans `BEND` to the right for each unit up."""
LEAST = 1e-12
"""Sums are raised to this share of their mean, so that a sum of 0 has a finite score."""


def normal_scores(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each finite sum, the z-score with the same upper tail. The weights must be positive."""
    top, mean = weights.max(), weights.sum()
    log_tails = _log_tails(np.maximum(sums, LEAST * mean) / (2 * top), weights / top, sums > mean)
    scores: np.ndarray = np.where(sums > mean, -1, 1) * ndtri_exp(log_tails)
    return scores


@kernel(error_model="numpy")
def _log_tails(x: np.ndarray, w: np.ndarray, is_upper: np.ndarray) -> np.ndarray:
    """Integrate exp(-t x) / (t prod sqrt(1 - w t)), right of its pole for the upper tail."""
    u = STEP * np.arange(1, MAX_NODES)
    path, slope = BEND * (np.cosh(u) - 1) + 1j * np.sinh(u), BEND * np.sinh(u) + 1j * np.cosh(u)
    out = np.empty(len(x))
    for k in range(len(x)):
        c, width = _saddlepoint(x[k], w, is_upper[k])
        rates, total = w / (1 - w * c), 0.5
        for node in range(len(path)):
            d = width * path[node]
            term = cmath.exp(-d * x[k] - _log_product(rates, d) / 2) * slope[node] * c / (c + d)
            total += term.imag
            if abs(term.real) + abs(term.imag) < TOLERANCE:
                break
        peak = -c * x[k] - _log_product(w, complex(c, 0)).real / 2
        out[k] = peak + math.log(total * STEP * width / (math.pi * abs(c)))
    return out


@kernel(error_model="numpy")
def _saddlepoint(x: float, w: np.ndarray, is_upper: bool) -> tuple[float, float]:
    """Where the integrand is least on the real line, roughly, and the width of its peak there."""
    low, high = (0.0, 1.0) if is_upper else (-(len(w) / 2 + 1) / x, -1 / x)
    c = max(1 - 0.5 / x, 0.5) if is_upper else (low + high) / 2
    for _ in range(200):
        first, second = -x - 1 / c, 1 / (c * c)
        for weight in w:
            rate = weight / (1 - weight * c)
            first, second = first + rate / 2, second + rate * rate / 2
        if first * first < 1e-4 * second:
            break
        low, high = (low, c) if first > 0 else (c, high)
        c -= first / second
        if not low < c < high:
            c = (low + high) / 2
    return c, 1 / math.sqrt(second)


@kernel(error_model="numpy")
def _log_product(rates: np.ndarray, d: complex) -> complex:
    """The sum of log(1 - rate d), with few logarithms. Each factor turns the product clockwise."""
    product, total = complex(1, 0), complex(0, 0)
    for rate in rates:
        was_below = product.imag < 0
        product *= 1 - rate * d
        if was_below and product.imag >= 0:
            total -= 2j * math.pi
        size = abs(product.real) + abs(product.imag)
        if not 1e-100 < size < 1e100:
            product, total = product * (1 / size), total + math.log(size)
    return total + cmath.log(product)
