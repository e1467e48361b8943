"""Small models, and truth about them that owes nothing to the package."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_expit, logsumexp

from skdbn import (
    BernoulliRBM,
    BoltzmannMachine,
    DBMClassifier,
    DBMTransformer,
    DBNAutoencoder,
    DBNClassifier,
    DBNRegressor,
    DBNTransformer,
    DiscriminativeRBMClassifier,
    GaussianRBM,
    GenerativeDBNClassifier,
    MixedRBM,
    RBMImputer,
    StackedAutoencoder,
)

CLASSIFIERS = [DiscriminativeRBMClassifier, DBNClassifier, GenerativeDBNClassifier, DBMClassifier]
DENSITIES = [BernoulliRBM, GaussianRBM, MixedRBM, BoltzmannMachine, DBNTransformer, DBMTransformer]
#: Those whose `transform` returns features.
LEARNERS = [*DENSITIES, DBNAutoencoder, StackedAutoencoder, DBNRegressor, *CLASSIFIERS]
ESTIMATORS = [*LEARNERS, RBMImputer]
every_estimator = pytest.mark.parametrize("kind", ESTIMATORS)
every_learner = pytest.mark.parametrize("kind", LEARNERS)
every_classifier = pytest.mark.parametrize("kind", CLASSIFIERS)


def small(kind, **settings):
    """Return a quick estimator of any kind."""
    names = kind().get_params()
    quick = {"n_components": 8, "hidden_layer_sizes": (8, 6), "n_iter": 3, "pretrain_n_iter": 2}
    quick["joint_n_iter"] = 2
    quick = {name: value for name, value in quick.items() if name in names}
    return kind(**{**quick, "random_state": 0, **settings})


def partial_fit(model, X, y, classes=range(10), **arguments):
    if hasattr(model, "predict_proba"):
        arguments["classes"] = list(classes)
    return model.partial_fit(X, y, **arguments)


def binary_states(size):
    return np.array(list(itertools.product([0.0, 1.0], repeat=size)))


def support(kind, size):
    """Return the states of a layer, and the log of each one's weight without a field.

    Real units are integrated by Gauss-Legendre quadrature.
    """
    if kind == "bernoulli":
        return binary_states(size), np.zeros(2**size)
    if kind == "categorical":
        return np.eye(size), np.zeros(size)
    nodes, weights = np.polynomial.legendre.leggauss(48)
    low, high = (-12 if kind == "gaussian" else 0), 12
    nodes, weights = low + (nodes + 1) * (high - low) / 2, weights * (high - low) / 2
    picks = np.array(list(itertools.product(range(48), repeat=size)))
    return nodes[picks], (np.log(weights) - nodes**2 / 2)[picks].sum(axis=1)


def log_marginal(kinds, weights, biases, even_states):
    """Return the unnormalized log-probability of the layers around the hidden one."""
    hidden, log_weight = support(kinds[1], len(biases[1]))
    field = biases[1] + even_states[0] @ weights[0]
    total = even_states[0] @ biases[0]
    if kinds[0] == "gaussian":
        total = total - (even_states[0] ** 2).sum(axis=1) / 2
    if len(kinds) == 3:
        field, total = field + even_states[1] @ weights[1].T, total + even_states[1] @ biases[2]
    return total + logsumexp(field @ hidden.T + log_weight, axis=1)


def log_conditional(states, fields):
    """Return log p(state | field) for every pair, with a row for each field."""
    return log_expit(fields) @ states.T + log_expit(-fields) @ (1 - states.T)


def log_partition(kinds, weights, biases):
    hidden, total = support(kinds[1], len(biases[1]))
    total = total + hidden @ biases[1]
    for layer, coupling in zip((0, 2), (weights[0].T, weights[-1]), strict=True):
        if layer < len(kinds):
            states, log_weight = support(kinds[layer], len(biases[layer]))
            total += logsumexp((hidden @ coupling + biases[layer]) @ states.T + log_weight, axis=1)
    return logsumexp(total)


def assert_drawn_from(samples, states, log_probabilities):
    """Apply a chi-squared test, with the rare states pooled."""
    counts = (np.asarray(samples)[:, None] == states).all(axis=2).sum(axis=0)
    assert counts.sum() == len(samples)
    expected = len(samples) * np.exp(log_probabilities - logsumexp(log_probabilities))
    rare = expected < 5
    rare[expected.argsort()[rare.sum()]] = True  # so that the pool is not rare itself
    observed, expected = (np.append(x[~rare], x[rare].sum()) for x in (counts, expected))
    assert stats.chisquare(observed, expected).pvalue > 1e-4


def joint_table(sizes, weights, biases, couplings=()):
    """Return every state of a chain of binary layers, and its unnormalized log-probability."""
    states = np.split(binary_states(sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
    total = sum(state @ bias for state, bias in zip(states, biases, strict=True))
    for layer, matrix in enumerate(weights):
        total = total + np.einsum("ni,ij,nj->n", states[layer], matrix, states[layer + 1])
    for state, matrix in zip(states, couplings, strict=False):
        total = total + np.einsum("ni,ij,nj->n", state, np.triu(matrix, 1), state)
    return states, total


def visible_table(sizes, *parameters):
    """Return every state of the first layer with its log-probability, and log Z."""
    total = joint_table(sizes, *parameters)[1]
    marginal = logsumexp(total.reshape(2 ** sizes[0], -1), axis=1)
    return binary_states(sizes[0]), marginal - logsumexp(total), logsumexp(total)


def hide(X, share=0.2, seed=0):
    """Return the rows with a share of their cells missing."""
    hidden = np.random.default_rng(seed).random(X.shape) < share
    return X.mask(hidden) if hasattr(X, "mask") else np.where(hidden, np.nan, X)


def ring(n_rows, seed):
    """Draw from eight clusters on the unit circle; return the rows and the centers."""
    rng, angles = np.random.default_rng(seed), np.arange(8) * np.pi / 4
    centers = np.column_stack([np.cos(angles), np.sin(angles)])
    return centers[rng.integers(8, size=n_rows)] + rng.normal(0, 0.1, (n_rows, 2)), centers
