"""A frame of predictors to a matrix, by rules learnt from the training people alone."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

MAX_LEVELS = 200


@dataclass(frozen=True)
class Encoding:
    """Numbers are standardised, and each level of a category gets an indicator."""

    numbers: dict[str, tuple[float, float]]
    """Mean and standard deviation."""
    levels: dict[str, list[str]]
    """A missing, rare or unseen level has every indicator off."""
    blanks: list[str] = field(default_factory=list)
    """The columns that someone lacked. For any other, a model has not learnt what a blank means."""

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> Self:
        """Learn the scales and the levels."""
        numeric = frame.select_dtypes("number").astype(float)
        mean, sd = numeric.mean().fillna(0), numeric.std().fillna(1).replace(0, 1)
        levels = {}
        for name in frame.columns.difference(numeric.columns, sort=False):
            counts = frame[name].value_counts().sort_index()
            levels[name] = sorted(counts[counts > 1].nlargest(MAX_LEVELS).index)
        numbers = {name: (mean[name], sd[name]) for name in numeric.columns}
        return cls(numbers, levels, list(frame.columns[frame.isna().any()]))

    @property
    def sources(self) -> list[str]:
        """The frame's column behind each column of the matrix."""
        return [*self.numbers, *(name for name, levels in self.levels.items() for _ in levels)]

    def apply(self, frame: pd.DataFrame) -> np.ndarray:
        """`people x columns` as float32, with missing numbers left as NaN."""
        mean, sd = np.array(list(self.numbers.values()), np.float32).reshape(-1, 2).T
        parts = [(frame[list(self.numbers)].to_numpy(np.float32) - mean) / sd]
        for name, levels in self.levels.items():
            codes, seen = pd.factorize(frame[name])
            indicators = np.array([*seen, None], object)[:, None] == np.array(levels, object)
            parts.append(indicators[codes])
        # A learner needs a column even when no predictor has a value.
        matrix = np.concatenate(parts, axis=1, dtype=np.float32)
        return matrix if matrix.shape[1] else np.zeros((len(frame), 1), np.float32)
