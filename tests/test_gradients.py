"""Every objective's gradient against finite differences of independent truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, logsumexp

from skdbn._backend import get_backend
from skdbn._core.learning.backpropagation import Backpropagation
from skdbn._core.learning.chains import Persistent, Restarted, Tempered
from skdbn._core.learning.contrastive import Contrastive, GradientOptions
from skdbn._core.learning.hybrid import Hybrid, Terms
from skdbn._core.learning.scaled import Scaled
from skdbn._core.learning.steps import Step
from skdbn._core.learning.up_down import UpDown
from skdbn._core.model.belief_net import BeliefNet
from skdbn._core.model.machine import Machine
from skdbn._core.model.network import Network
from skdbn._core.model.parameters import Parameters

from .helpers import binary_states, log_conditional, log_marginal, log_partition
from .test_units import KINDS


def random_machine(kinds, xp, scaled=False):
    """Return a machine, a batch for its even layers, and means."""
    rng = np.random.default_rng(0)
    sizes = [2 if kinds[0] == "gaussian" else 3, 2, 3][: len(kinds)]
    weights = [rng.uniform(-0.6, 0.6, sizes[i : i + 2]) for i in range(len(kinds) - 1)]
    log_scales = [rng.normal(0, 0.3, sizes[0])] if scaled else []
    parameters = Parameters(weights, [rng.normal(0, 0.5, size) for size in sizes], log_scales)
    inputs = rng.random((5, sizes[0]))
    batch = [inputs.round() if kinds[0] == "bernoulli" else inputs, np.eye(3)[[0, 2, 1, 1, 0]]]
    means = [xp.asarray(rng.random(size)) for size in sizes]
    machine = Machine(xp, [KINDS[kind] for kind in kinds], parameters.pack(xp))
    return machine, batch[: len(kinds) - 1], means


def chains_of(machine, n_chains, sampler="pcd", n_cd_steps=8):
    states = machine.new_states(n_chains)
    if sampler == "pt":
        return Tempered(machine, states, 1, [machine.xp.normal(2, size) for size in machine.sizes])
    return (
        Restarted(machine, states, n_cd_steps)
        if sampler == "cd"
        else Persistent(machine, states, 1)
    )


def finite_differences(objective, truth):
    """Differentiate `truth` along each coordinate in which the objective takes steps."""
    xp, parameters = objective.xp, objective.parameters
    start, step, slopes = xp.copy(parameters.flat), Step(xp, parameters), []
    for coordinate in range(len(start)):
        values = []
        for size in (1e-5, -1e-5):
            step.flat[...] = 0
            step.flat[coordinate] = size
            objective.take(step)
            values.append(truth(parameters.map(xp.to_numpy)))
            parameters.flat[...] = start
        slopes.append((values[0] - values[1]) / 2e-5)
    return np.array(slopes)


def mean_gradient(objective, batch, burn_in=0, n_draws=1):
    xp, step, draws = objective.xp, Step(objective.xp, objective.parameters), []
    for _ in range(burn_in + n_draws):
        objective.gradient(tuple(map(xp.asarray, batch)), 1.0, step)
        draws.append(xp.to_numpy(step.flat).copy())
    return np.mean(draws[burn_in:], axis=0)


def taken(objective, gradient):
    """Return the change that a step along the gradient makes to the parameters."""
    xp, parameters = objective.xp, objective.parameters
    start, step = xp.copy(parameters.flat), Step(xp, parameters)
    xp.assign(step.flat, xp.asarray(gradient))
    objective.take(step)
    return xp.to_numpy(parameters.flat - start)


def log_likelihood(kinds, batch, parameters):
    log_scale = parameters.log_scales[0] if parameters.log_scales else np.zeros(1)
    states = [batch[0] / np.exp(log_scale), *batch[1:]]
    model = kinds, parameters.weights, parameters.biases
    return log_marginal(*model, states).mean() - log_partition(*model) - log_scale.sum()


def label_log_likelihood(kinds, batch, parameters):
    model = kinds, parameters.weights, parameters.biases
    each = [log_marginal(*model, [batch[0], label[None]]) for label in np.eye(3)]
    return (log_marginal(*model, batch) - logsumexp(each, axis=0)).mean()


@pytest.mark.parametrize(
    "sampler, center", [("pcd", True), ("pcd", False), ("cd", True), ("pt", True)]
)
@pytest.mark.parametrize(
    "kinds",
    [
        ("bernoulli", "bernoulli"),
        ("bernoulli", "rectified"),
        ("gaussian", "bernoulli"),
        ("gaussian", "rectified"),
        ("bernoulli", "bernoulli", "categorical"),
    ],
    ids="-".join,
)
def test_mean_sampled_gradient_is_the_likelihood_gradient(kinds, sampler, center, device):
    scaled = kinds[0] == "gaussian"
    machine, batch, means = random_machine(kinds, get_backend(device, float), scaled)
    parts = chains_of(machine, 2000, sampler), means, GradientOptions(center)
    objective = Scaled(*parts, np.full(2, 1e-3)) if scaled else Contrastive(*parts)
    repeated = [np.tile(part, (400, 1)) for part in batch]
    sampled = mean_gradient(objective, repeated, burn_in=0 if sampler == "cd" else 8, n_draws=25)
    exact = finite_differences(objective, lambda p: log_likelihood(kinds, batch, p))
    assert_allclose(sampled, exact, atol=0.05 if scaled else 0.015)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("hidden", ["bernoulli", "rectified"])
@pytest.mark.parametrize("visible, weight", [("gaussian", 0), ("bernoulli", 0), ("bernoulli", 0.3)])
def test_discriminative_and_hybrid_gradients(visible, weight, hidden, center, device):
    kinds = visible, hidden, "categorical"
    machine, batch, means = random_machine(kinds, get_backend(device, float))
    objective = Hybrid(chains_of(machine, 5000), means, GradientOptions(center), Terms(1, weight))

    def truth(p):
        generative = weight and weight * log_likelihood(kinds, batch, p)
        return label_log_likelihood(kinds, batch, p) + generative

    exact = finite_differences(objective, truth)
    assert_allclose(mean_gradient(objective, batch, 8, 8), exact, atol=5e-3 if weight else 1e-7)


@pytest.mark.parametrize("drop", [0, 0.4])
@pytest.mark.parametrize("hidden", ["bernoulli", "rectified"])
def test_backpropagation(hidden, drop, device):
    xp, rng, sizes = get_backend(device, float), np.random.default_rng(0), [4, 5, 3, 3]
    weights = [rng.normal(size=sizes[i : i + 2]) for i in range(3)]
    parameters = Parameters(weights, [rng.normal(size=size) for size in sizes[1:]]).pack(xp)
    units = [KINDS[hidden], KINDS[hidden], KINDS["categorical"]]
    objective = Backpropagation(Network(xp, units, parameters), [drop] * 3)
    X, labels = rng.normal(size=(6, 4)), np.eye(3)[rng.integers(3, size=6)]
    twin = get_backend(device, float)  # the same stream, and so the same masks
    masks = [xp.to_numpy(twin.dropout_mask(drop, 6, n)) if drop else 1 for n in sizes[:-1]]

    def truth(p):
        output = X
        for W, b, mask in zip(p.weights, p.biases, masks, strict=True):
            field = (output * mask) @ W + b
            output = expit(field) if hidden == "bernoulli" else np.maximum(field, 0)
        return (log_softmax(field, axis=1) * labels).sum(axis=1).mean()

    exact = finite_differences(objective, truth)
    assert_allclose(mean_gradient(objective, (X, labels)), exact, atol=1e-7)


def test_dropout_keeps_the_mean(device):
    xp = get_backend(device)
    mask = xp.to_numpy(xp.dropout_mask(0.3, 500, 500))
    assert_allclose([(mask == 0).mean(), mask.mean()], [0.3, 1], atol=0.005)


def test_the_gradient_of_unlabeled_rows_is_that_of_their_marginal(device):
    kinds = "bernoulli", "bernoulli", "categorical"
    machine, (X, labels), means = random_machine(kinds, get_backend(device, float))
    objective = Hybrid(chains_of(machine, 2000), means, GradientOptions(), Terms(1, 0.3, 0.7))
    labels[3:] = 0

    def truth(p):
        model, known = (kinds, p.weights, p.biases), [X[:3], labels[:3]]
        each = [log_marginal(*model, [X[3:], label[None]]) for label in np.eye(3)]
        unlabeled = (logsumexp(each, axis=0) - log_partition(*model)).sum()
        labeled = label_log_likelihood(kinds, known, p) + 0.3 * log_likelihood(kinds, known, p)
        return (3 * labeled + 0.7 * unlabeled) / 5

    sampled = mean_gradient(objective, [np.tile(part, (400, 1)) for part in (X, labels)], 8, 25)
    assert_allclose(sampled, finite_differences(objective, truth), atol=0.005)


def test_up_down_climbs_the_wake_and_the_sleep_objectives(device):
    xp, rng, binary = get_backend(device, float), np.random.default_rng(0), ("bernoulli",) * 2
    weights = [rng.normal(0, 0.8, shape) for shape in [(3, 2), (3, 2), (2, 2)]]
    biases = [rng.normal(0, 0.5, size) for size in (3, 2, 2, 2)]
    parameters = Parameters(weights, biases).pack(xp)
    net = BeliefNet.viewing(xp, [[KINDS["bernoulli"]] * 2] * 2, parameters)
    top = Contrastive(chains_of(net.top, 2000), [xp.zeros(2)] * 2, GradientOptions(center=False))
    objective = UpDown(net, parameters, top, 1.0)
    V, H, data = binary_states(3), binary_states(2), [1, 6, 6, 7]

    def log_tables(p):
        """Return log p(v, h) and log q(h | v), with a row for each v."""
        (up, down, W), (a, b, *rest) = p.weights, p.biases
        prior = log_marginal(binary, [W], rest, [H]) - log_partition(binary, [W], rest)
        return log_conditional(V, H @ down.T + a).T + prior, log_conditional(H, V @ up + b)

    dreamed, recognized = np.exp(log_tables(Parameters(weights, biases)))

    def truth(p):  # each phase holds the distribution fixed that its samples come from
        joint, recognition = log_tables(p)
        return (recognized * joint)[data].sum() / len(data) + (dreamed * recognition).sum()

    sampled = mean_gradient(objective, [np.tile(V[data], (500, 1))], 8, 25)
    assert_allclose(sampled, finite_differences(objective, truth), atol=0.01)
