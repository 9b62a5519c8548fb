"""Traits fitted on covariates alone, laid out so that testing a variant is one matrix product."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from oculomics import threads

MIN_RESIDUAL_DF = 10


@dataclass(frozen=True)
class Panel:
    """Tests on one set of people. Tests with the same weights on people share a design.

    With W a design's weights and C its covariates, the design's basis is W C (C'WC)^(-1/2).
    Every matrix has a row for each person, which is 0 where they are left out.
    """

    bases: np.ndarray
    """Design d's is `bases[:, bounds[d]:bounds[d + 1]]`."""
    bounds: np.ndarray
    residuals: np.ndarray
    """Design d's tests have `residuals[:, test_bounds[d]:test_bounds[d + 1]]`."""
    test_bounds: np.ndarray
    traits: np.ndarray
    """Which trait each column of residuals belongs to."""
    masks: np.ndarray
    """1 for the people in each design."""
    weights: np.ndarray
    """p(1 - p) for a logistic model. For a linear one, the very same array as `masks`."""

    @property
    def is_linear(self) -> bool:
        """As against logistic."""
        return self.weights is self.masks

    @cached_property
    def columns(self) -> np.ndarray:
        """The bases, residuals, masks and any other weights, side by side."""
        parts = [
            self.bases,
            self.residuals,
            self.masks,
            *([] if self.is_linear else [self.weights]),
        ]
        shape = len(self.masks), sum(part.shape[1] for part in parts)
        return np.concatenate(parts, axis=1, out=np.empty(shape, np.float32))

    def basis(self, design: int) -> np.ndarray:
        """One design's."""
        return self.bases[:, self.bounds[design] : self.bounds[design + 1]]

    def less(self, offsets: np.ndarray) -> Self:
        """A linear panel for its traits less `people x traits` offsets."""
        residuals = self.residuals - offsets[:, self.traits]
        for design, tests in enumerate(np.split(residuals, self.test_bounds[1:-1], axis=1)):
            tests *= self.masks[:, design, None]
            tests -= self.basis(design) @ (self.basis(design).T @ tests)
        return replace(self, residuals=residuals * self.residuals.any(axis=0))


def linear_panel(traits: np.ndarray, covariates: np.ndarray) -> Panel:
    """Least squares for `people x traits`. NaN leaves a person out of that trait's test."""
    design, by_trait = with_intercept(covariates), np.ascontiguousarray(traits.T, float)
    patterns: dict[bytes, list[int]] = {}
    for trait, absent in enumerate(np.isnan(by_trait)):
        patterns.setdefault(absent.tobytes(), []).append(trait)

    def fit(tests: list[int]) -> tuple[np.ndarray, ...]:
        used = ~np.isnan(by_trait[tests[0]])
        basis = design @ whitener(design, used) * used[:, None]
        if used.sum() < basis.shape[1] + MIN_RESIDUAL_DF:
            used, basis = np.zeros_like(used), basis[:, :0]
        values = np.where(used, by_trait[tests], 0)
        size = np.vecdot(values, values)
        values -= values @ basis @ basis.T
        values[np.vecdot(values, values) <= 1e-20 * size] = 0
        return basis, values.T, used[:, None]

    bases, residuals, masks = zip(*threads.in_order(fit, patterns.values()), strict=True)
    order, mask = np.concatenate(list(patterns.values())), _join(masks)[0]
    return Panel(*_join(bases), *_join(residuals), order, mask, mask)


def logistic_panel(
    traits: np.ndarray, covariates: np.ndarray, offsets: np.ndarray | None = None
) -> tuple[Panel, np.ndarray]:
    """Score tests for `people x traits` of 0, 1 and NaN, with offsets on the logit scale.

    Also `traits x people` probabilities from the same models with Firth's penalty.
    """
    design = with_intercept(covariates)

    def fit(test: int) -> tuple[np.ndarray, ...]:
        trait, (p, penalised) = traits[:, test], np.zeros((2, len(traits)))
        used = ~np.isnan(trait) & ((trait == 0).any() & (trait == 1).any())
        if used.any():
            x, y = design[used], trait[used]
            start = np.log(y.mean() / (1 - y.mean())) + np.zeros(len(y))
            start += 0 if offsets is None else offsets[used, test]
            logit = fit_logistic(x, y, start)
            p[used] = expit(logit)
            # A batch without cases has run off to infinity, which is no place to start from.
            start = logit if np.abs(logit).max() < 12 else start
            penalised[used] = expit(fit_logistic(x, y, start, firth=True))
        weight = (p * (1 - p))[:, None]
        basis = design @ whitener(design, weight[:, 0]) * weight
        return basis, np.where(used, trait - p, 0)[:, None], used[:, None], weight, penalised

    order = np.arange(traits.shape[1])
    bases, residuals, masks, weights, firth = zip(
        *threads.in_order(fit, range(len(order))), strict=True
    )
    panel = Panel(*_join(bases), *_join(residuals), order, _join(masks)[0], _join(weights)[0])
    return panel, np.array(firth, np.float32)


def fit_logistic(
    design: np.ndarray, trait: np.ndarray, logit: np.ndarray, *, firth: bool = False
) -> np.ndarray:
    """Fitted logits by Newton's method. What the design cannot explain of `logit` is an offset."""
    for _ in range(50):
        p = expit(logit)
        whitened, residual = design @ whitener(design, p * (1 - p)), trait - p
        if firth:
            residual += np.vecdot(whitened, whitened) * p * (1 - p) * (0.5 - p)
        gradient = residual @ whitened
        change = whitened @ gradient
        # A full step overshoots for a small batch that is rich in cases.
        logit = logit + change / max(1, np.abs(change).max() / (2 if firth else 4))
        if gradient @ gradient < 1e-6:
            break
    return logit


def expit(logit: np.ndarray) -> np.ndarray:
    """SciPy has this, and takes longer to import than a small GWAS takes to run."""
    p: np.ndarray = 1 / (1 + np.exp(-np.maximum(logit, -80)))
    return p


def orthonormal_basis(covariates: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span an intercept and the covariates."""
    design = with_intercept(covariates)
    basis: np.ndarray = design @ whitener(design, np.ones(len(design)))
    return basis


def with_intercept(covariates: np.ndarray) -> np.ndarray:
    """Ones, then the covariates that vary, standardised. A missing value is its column's mean."""
    known = ~np.isnan(covariates)
    count = np.maximum(known.sum(axis=0), 1)
    centred = np.where(known, covariates - np.nansum(covariates, axis=0, dtype=float) / count, 0)
    sd = np.sqrt(np.square(centred).sum(axis=0) / count)
    return np.column_stack([np.ones(len(centred)), centred[:, sd > 0] / sd[sd > 0]])


def whitener(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(C'WC)^(-1/2), without the directions in which these people's covariates are collinear."""
    values, vectors = np.linalg.eigh(design.T @ (design * weight[:, None]))
    kept = values > 1e-10 * max(values[-1], 1)
    root: np.ndarray = vectors[:, kept] / np.sqrt(values[kept])
    return root


def _join(parts: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    bounds = np.cumsum([0, *(part.shape[1] for part in parts)])
    return np.concatenate(parts, axis=1, dtype=np.float32), bounds
