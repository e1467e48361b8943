"""How far a regressor's targets lie from its predictions, row by row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.linear_model import RidgeCV

PENALTIES = np.logspace(-4, 6, 21)
#: Wider inputs are left out of the linear models.
MOST_LINEAR_INPUTS = 1200
_NINETY_PERCENT = 1.645  # deviations of a Gaussian
_LEAST_ROWS = 30


def _features(inputs: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    means = predictions.clip(-4, 4)
    return np.hstack([inputs.clip(-4, 4), means, abs(means)], dtype=float)


@dataclass(frozen=True)
class Spread:
    """The log-deviation of each target: linear in the inputs and the predictions, within limits."""

    weights: np.ndarray
    limits: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, predictions: np.ndarray, errors: np.ndarray) -> Self:
        """Fit the sizes of the errors, and scale them so that 90 % intervals hold 90 % of those."""
        features, sizes = _features(inputs, predictions), abs(errors).astype(float) + 1e-9
        # Errors near zero would otherwise dominate the logarithms.
        logs = np.log(sizes + 0.1 * sizes.mean(axis=0))
        weights = np.zeros((features.shape[1], errors.shape[1]))
        if len(logs) >= _LEAST_ROWS:
            ridge = RidgeCV(PENALTIES[PENALTIES >= 1], alpha_per_target=True).fit(features, logs)
            weights = ridge.coef_.reshape(errors.shape[1], -1).T
        fitted = features @ weights
        limits = np.array([fitted.min(axis=0), fitted.max(axis=0)])
        return cls(
            weights, limits, np.quantile(sizes / np.exp(fitted), 0.9, axis=0) / _NINETY_PERCENT
        )

    def deviations(self, inputs: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return the deviation of each row's standardized targets."""
        return self.scale * np.exp(
            (_features(inputs, predictions) @ self.weights).clip(*self.limits)
        )

    def rescaled(self, inputs: np.ndarray, predictions: np.ndarray, errors: np.ndarray) -> Self:
        """Let the overall size follow the errors of a stream's last few hundred rows."""
        ratios = ((errors / self.deviations(inputs, predictions)) ** 2).mean(axis=0)
        share = -np.expm1(-len(errors) / 300)
        return replace(self, scale=self.scale * np.sqrt(1 + share * (ratios - 1)))
