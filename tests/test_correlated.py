"""Correlated Gaussian units, against the mixture of Gaussians that a small RBM of them is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer
from sklearn.impute import IterativeImputer
from sklearn.mixture import GaussianMixture

from skdbn import GaussianRBM, RBMImputer
from skdbn._backend import get_backend
from skdbn._core.learning.chains import Persistent
from skdbn._core.learning.contrastive import GradientOptions
from skdbn._core.learning.steps import Step
from skdbn._core.learning.whitened import Whitened

from .helpers import binary_states, hide, small

MIXING = np.array([[2, 0, 1], [1, 0.5, 0], [0, 0.2, 3]])
X = np.random.default_rng(0).normal(size=(300, 3)) @ MIXING + [5, -1, 0]


def as_mixture(rbm):
    """Return the weights, the means and the shared covariance that the documented energy gives."""
    hidden = binary_states(len(rbm.components_))
    fields = rbm.intercept_visible_ + hidden @ rbm.components_
    covariance = np.linalg.inv(rbm.whitening_ @ rbm.whitening_.T)
    logits = hidden @ rbm.intercept_hidden_ + np.vecdot(fields @ covariance, fields) / 2
    scale = rbm.input_scale_
    means = fields @ covariance * scale + rbm.input_shift_
    return softmax(logits), means, covariance * np.outer(scale, scale)


def log_parts(rbm, rows, known=slice(None)):
    weights, means, covariance = as_mixture(rbm)
    parts = [multivariate_normal(mean[known], covariance[known, known]) for mean in means]
    return np.log(weights) + np.column_stack([part.logpdf(rows[:, known]) for part in parts])


@pytest.fixture
def rbm(device):
    return small(GaussianRBM, n_components=3, device=device).fit(X)


def test_scores_features_and_log_z(rbm):
    assert_allclose(rbm.score_samples(X), logsumexp(log_parts(rbm, X), axis=1), atol=1e-6)
    states = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(rbm.variances_)
    assert_allclose(rbm.transform(X), expit(states @ rbm.components_.T + rbm.intercept_hidden_))
    assert_allclose(np.linalg.inv(rbm.whitening_ @ rbm.whitening_.T).diagonal(), 1, atol=1e-5)
    assert_allclose(rbm.log_partition(method="ais").value, rbm.log_partition().value, atol=0.05)


def test_gaps_are_integrated_out(rbm):
    rows, hidden = X[:20] * [1, 1, np.nan], binary_states(3)
    exact = log_parts(rbm, X[:20], slice(2))
    energies = np.column_stack([rbm.energy(rows, [state] * 20) for state in hidden])
    assert_allclose(-energies - rbm.log_partition().value, exact, atol=1e-6)
    assert (rbm.score_samples(rows) < logsumexp(exact, axis=1)).all()
    rbm.components_ = 0 * rbm.components_  # then mean-field is exact
    assert_allclose(rbm.score_samples(rows), logsumexp(log_parts(rbm, X[:20], slice(2)), axis=1))


@pytest.mark.parametrize("settings", [{}, {"init": X[0], "n_steps": 30, "n_temperatures": 3}])
def test_samples_given_some_cells(rbm, settings):
    _, means, covariance = as_mixture(rbm)
    weights = softmax(log_parts(rbm, np.array([[8.0, 0, 0]] * 2), slice(1))[0])
    slopes = covariance[0, 1:] / covariance[0, 0]
    centers = means[:, 1:] + np.outer(8 - means[:, 0], slopes)
    spread = covariance[1:, 1:] - np.outer(slopes, covariance[0, 1:])
    spread += np.cov(centers.T, aweights=weights, ddof=0)
    drawn = rbm.sample(8000, given=[8, np.nan, np.nan], random_state=0, **settings)[:, 1:]
    assert_allclose(drawn.mean(axis=0), weights @ centers, atol=0.1)
    assert_allclose(np.cov(drawn.T), spread, rtol=0.06, atol=0.03)


def test_the_gradient_is_that_of_the_likelihood():
    rbm, xp = small(GaussianRBM, n_components=2).fit(X), get_backend("cpu", float)
    model, rows = rbm.model_, X[:40]
    machine = type(model.machine(xp))(xp, model.units, model.parameters.pack(xp))
    chains, means = Persistent(machine, machine.new_states(20_000), 3), [X[0] / 9, np.full(2, 0.3)]
    objective = Whitened(chains, means, GradientOptions(), np.zeros(3), shrinkage=0)
    step, start, draws = Step(xp, machine.parameters), machine.parameters.flat.copy(), []
    for _ in range(30):
        objective.gradient((model.codec.scaling.apply(rows),), 1.0, step)
        draws.append(step.flat.copy())
    gradient = machine.parameters.viewing(np.mean(draws[5:], axis=0))

    def score_after(change):
        step.flat[...], machine.parameters.flat[...] = change, start
        objective.take(step)
        rbm.components_, rbm.whitening_ = machine.weights[0].T, machine.parameters.whitening[0]
        rbm.intercept_visible_, rbm.intercept_hidden_ = machine.biases
        return logsumexp(log_parts(rbm, rows), axis=1).mean()

    for part, share in [(0, 1), (1, 1), (2, 1), (4, 0.25)]:  # a step takes a share of the last
        along = machine.parameters.zeros(xp)
        along.arrays[part][...] = gradient.arrays[part]
        slope = (score_after(1e-5 * along.flat) - score_after(-1e-5 * along.flat)) / 2e-5
        assert_allclose(slope, share * along.flat @ along.flat, rtol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("n_columns, n_factors", [(20, 0), (20, 2), (50, 5)])
def test_a_default_fit_is_no_worse_than_one_gaussian(n_columns, n_factors):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1100, n_factors)) @ rng.normal(size=(n_factors, n_columns))
    train, test = np.split(rng.normal(rows), [100])
    peers = [GaussianMixture(covariance_type=kind).fit(train) for kind in ("full", "diag")]
    best = max(peer.score(test) for peer in peers)
    assert GaussianRBM(random_state=0).fit(train).score(test) > best - 0.2


def test_a_column_that_is_the_sum_of_others():
    rows = np.column_stack([X, X.sum(axis=1)])
    drawn = GaussianRBM(n_iter=20, random_state=0).fit(rows).sample(50, n_steps=20)
    assert_allclose(drawn[:, :3].sum(axis=1), drawn[:, 3], atol=0.05)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_imputer_matches_regressions_on_collinear_columns():
    truth = load_breast_cancer().data[:, :12]
    gappy = hide(truth := truth / truth.std(axis=0))
    ours, peer = (m.fit_transform(gappy) for m in (RBMImputer(random_state=0), IterativeImputer()))
    assert np.linalg.norm(ours - truth) < 1.03 * np.linalg.norm(peer - truth)
    assert ours.min() >= 0


def test_sample_weights_reach_the_first_gaussian():
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    rbm = GaussianRBM(n_iter=0, random_state=0).fit(rows, None, 0.01 + (rows.prod(axis=1) > 0))
    assert np.corrcoef(rbm.sample(500, n_steps=10).T)[0, 1] > 0.5
