"""The covariance of correlated Gaussian units: its first estimate, and its limits."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from ..._backend import get_backend
from ..inference.mean_field import known_cells
from ..model.correlated import Correlated
from ..model.parameters import Parameters

_LEAST_EIGENVALUE = 1e-6
_SHRINKAGES = np.concatenate([[0], np.logspace(-7, -1, 25), np.linspace(0.15, 1, 18)])
_EM_STEPS = 15
#: The most that the first hidden units add to the precision in any direction, as a share of it.
_HIDDEN_SHARE = 1.5


def floored(covariance: np.ndarray, least_variances: np.ndarray) -> np.ndarray:
    """Raise the variance of each column to its floor, and that of every direction to a tiny one."""
    lacking = (least_variances - covariance.diagonal()).clip(min=0)
    variances, directions = np.linalg.eigh(covariance + np.diag(lacking))
    return directions * variances.clip(min=_LEAST_EIGENVALUE) @ directions.T


def _whitening(covariance: np.ndarray) -> list[np.ndarray]:
    """Return the symmetric roots of a covariance's inverse, and of itself."""
    variances, directions = np.linalg.eigh(covariance)
    return [directions * variances.clip(min=1e-30) ** power @ directions.T for power in (-0.5, 0.5)]


def with_covariance(rbm: Parameters, old: np.ndarray, new: np.ndarray) -> Parameters:
    """Change the covariance given the hidden layer, in the units of the rows, but not the means."""
    real, deviations = slice(len(new)), np.sqrt(new.diagonal())
    whitening = _whitening(new / np.outer(deviations, deviations))
    weights, bias, log_scales = (x.copy() for x in (rbm.weights[0], rbm.biases[0], *rbm.log_scales))
    to_means = old / np.exp(log_scales[real]) / deviations[:, None]
    for array in weights, bias:
        array[real] = whitening[0] @ (whitening[0] @ (to_means @ array[real]))
    log_scales[real] = np.log(deviations)
    return Parameters([weights], [bias, *rbm.biases[1:]], [log_scales], whitening=whitening)


def _best_shrinkage(centered: np.ndarray) -> float:
    """Return the shrinkage of the correlations under which left-out rows are likeliest."""
    n_rows, deviations = len(centered), centered.std(axis=0)
    if n_rows < 3 or not deviations.any():
        return 1.0
    rows = centered[:, deviations > 0] / deviations[deviations > 0]
    variances, directions = np.linalg.eigh(rows.T @ rows / n_rows)
    growth, kept = n_rows / (n_rows - 1), 1 - _SHRINKAGES
    spectra = (np.outer(variances, kept * growth) + _SHRINKAGES).clip(min=_LEAST_EIGENVALUE)
    distances = (rows @ directions) ** 2 @ (1 / spectra)
    # Leaving a row out is a change of rank one, with a closed form.
    rest = (1 - kept * growth**2 / n_rows * distances).clip(min=1e-12)
    losses = np.log(spectra).sum(axis=0) + (np.log(rest) + growth**2 * distances / rest).mean(
        axis=0
    )
    return float(_SHRINKAGES[losses.argmin()])


def estimate_gaussian(
    rows: np.ndarray, least_variances: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the mean, the shrunk covariance and its shrinkage; gaps are drawn, as in EM."""
    xp = get_backend("cpu", float, (seed,))
    known = known_cells(xp, rows.astype(float))
    filled = known.values + known.free * xp.normal(*rows.shape)
    incomplete = np.flatnonzero(known.free.any(axis=1))
    for _ in range(_EM_STEPS if len(incomplete) else 1):
        centered = filled - (mean := filled.mean(axis=0))
        shrinkage, scatter = _best_shrinkage(centered), centered.T @ centered / len(rows)
        shrunk = (1 - shrinkage) * scatter + shrinkage * np.diag(scatter.diagonal())
        units = Correlated(xp, *_whitening(covariance := floored(shrunk, least_variances)))
        for block in xp.row_blocks(len(incomplete), len(mean) ** 2):
            numbers = incomplete[block]
            draws = mean + xp.normal(len(numbers), len(mean)) @ units.coloring
            units.conditioned(xp, known.map(itemgetter(numbers))).apply(draws)
            filled[numbers] = draws
    return mean, covariance, shrinkage


def as_gaussian(
    rbm: Parameters, mean: np.ndarray, covariance: np.ndarray, most_growth: float
) -> Parameters:
    """Turn a random RBM into one whose first units have, all but exactly, a given Gaussian.

    Its hidden units must be half on at the data's mean. Each adds about a quarter of its squared
    field to the log-density's curvature, which the units' own precision takes back.
    """
    real, weights = slice(len(mean)), rbm.weights[0].copy()
    fields = _whitening(covariance)[1] @ weights[real]
    factor = min(np.sqrt(4 * _HIDDEN_SHARE) / np.linalg.norm(fields, 2), most_growth)
    weights[real] *= factor
    slopes = 0.25 / np.sqrt(1 + np.pi / 8 * factor**2 * (fields**2).sum(axis=0))
    precision = np.linalg.inv(covariance) + weights[real] * slopes @ weights[real].T
    visible, hidden = (bias.copy() for bias in rbm.biases)
    visible[real] = precision @ mean - weights[real].sum(axis=1) / 2
    hidden += mean @ (rbm.weights[0][real] - weights[real])
    start = replace(rbm, weights=[weights], biases=[visible, hidden])
    start.log_scales = [np.zeros(len(weights))]
    return with_covariance(start, given_hidden := np.linalg.inv(precision), given_hidden)
