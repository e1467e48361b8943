"""Chains jump between clusters, so that training gives each its true share."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from skdbn import BernoulliRBM, DBMTransformer, DBNTransformer, GaussianRBM, MixedRBM
from skdbn._backend import get_backend
from skdbn._core.inference.jumps import Offers
from skdbn._core.model.machine import Machine
from skdbn._core.model.parameters import Parameters
from skdbn._core.model.units import Bernoulli, Gaussian

from .helpers import assert_drawn_from, binary_states, joint_table, small
from .test_boltzmann_machines import every_shape, random_parameters

SHARES = np.array([0.15, 0.35, 0.5])


def jumped(machine, states):
    """Return the carried layers after a jump, which must have moved some chains."""
    xp, before = machine.xp, np.hstack([states[layer] for layer in machine.carried])
    chains = [xp.asarray(state.copy()) for state in states]
    Offers(machine, [xp.uniform(3, size) for size in machine.sizes]).jump(machine, chains)
    after = np.hstack([xp.to_numpy(chains[layer]) for layer in machine.carried])
    assert (before != after).any(axis=1).mean() > 0.1
    return after


@every_shape
def test_a_jump_keeps_the_distribution(sizes, device):
    xp, (weights, biases, couplings) = get_backend(device, float), random_parameters(sizes)
    parameters = Parameters(weights, biases, couplings=couplings).pack(xp)
    machine = Machine(xp, [Bernoulli()] * len(sizes), parameters)
    states, log_p = joint_table(sizes, weights, biases, couplings)
    picks = np.random.default_rng(0).choice(len(log_p), 20_000, p=softmax(log_p))
    carried = np.hstack([states[layer] for layer in machine.carried])
    distinct, groups = np.unique(carried, axis=0, return_inverse=True)
    marginal = np.log(np.bincount(groups, softmax(log_p)))
    assert_drawn_from(jumped(machine, [state[picks] for state in states]), distinct, marginal)


def test_a_jump_keeps_the_distribution_of_gaussian_units(device):
    xp, rng, H = get_backend(device, float), np.random.default_rng(0), binary_states(3)
    W, a, b = rng.normal(size=(2, 3)), rng.normal(size=2), rng.normal(size=3)
    log_p = H @ b + 0.5 * ((H @ W.T + a) ** 2).sum(axis=1)
    hidden = rng.choice(H, 20_000, p=softmax(log_p))
    machine = Machine(xp, [Gaussian(), Bernoulli()], Parameters([W], [a, b]).pack(xp))
    assert_drawn_from(jumped(machine, [rng.normal(hidden @ W.T + a), hidden]), H, log_p)


def far_clusters(real, n_binary=80):
    """Return training rows, test rows, and the true mean log-likelihood of those."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(3, 20)) if real else rng.choice([0.05, 0.95], (3, n_binary))
    means = centers[rng.choice(3, (2, 800), p=SHARES)]
    train, test = rng.normal(means, 0.3) if real else rng.random(means.shape) < means
    cells = (
        stats.norm.logpdf(test[:, None], centers, 0.3)
        if real
        else stats.bernoulli.logpmf(test[:, None], centers)
    )
    return train, test, logsumexp(cells.sum(axis=2), axis=1, b=SHARES).mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, real",
    [(BernoulliRBM, 0), (DBNTransformer, 0), (DBMTransformer, 0), (MixedRBM, 0), (GaussianRBM, 1)],
)
def test_far_clusters_score_near_their_true_likelihood(kind, real):
    train, test, truth = far_clusters(real)
    epochs = {name: "auto" for name in ("n_iter", "pretrain_n_iter") if hasattr(kind, name)}
    assert truth - 3 < small(kind, **epochs).fit(train).score(test) < truth + 0.1


def test_far_clusters_of_many_columns(device):
    train, test, truth = far_clusters(real=False, n_binary=600)
    rbm = BernoulliRBM(12, n_iter=20, device=device, random_state=0).fit(train)
    assert truth - 8 < rbm.score(test) < truth


def test_ais_of_a_large_machine_finds_a_mode_that_the_base_rates_do_not_lead_to():
    rows = np.repeat([[0], [1]], [45, 5], axis=0).repeat(1000, axis=1)
    rbm = BernoulliRBM(2, n_iter=0, random_state=0).fit(rows)
    rbm.components_, rbm.intercept_visible_ = np.full((2, 1000), 3.0), np.full(1000, -3.0)
    rbm.intercept_hidden_ = np.full(2, -1470.0)  # the rare rows have nearly all of the mass
    rbm.set_params(warm_start=True).fit(rows)
    exact = rbm.log_partition().value
    with pytest.warns(ConvergenceWarning):
        result = rbm.log_partition(method="ais", n_chains=24, max_steps=1000)
    assert abs(result.value - exact) < 2


@pytest.mark.parametrize("chunk", [20, 800])
def test_far_clusters_in_a_stream(chunk):
    train, test, truth = far_clusters(real=False)
    rbm = BernoulliRBM(12, random_state=0)
    for start in [*range(0, len(train), chunk)] * 20:
        rbm.partial_fit(train[start : start + chunk])
    assert rbm.score(test) > truth - 3


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_default_settings_on_far_clusters_of_hundreds_of_columns():
    rng, shares = np.random.default_rng(0), [0.2, 0.3, 0.5]
    rates = rng.choice([0.05, 0.95], (3, 784))
    train, test = rng.random((2, 1500, 784)) < rates[rng.choice(3, (2, 1500), p=shares)]
    truth = logsumexp(test @ np.log(rates).T + ~test @ np.log1p(-rates).T, axis=1, b=shares).mean()
    assert BernoulliRBM(random_state=0).fit(train).score(test) > truth - 3
