"""Deep and general Boltzmann machines against enumeration."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, expit, logsumexp
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator

from skdbn import BoltzmannMachine, DBMClassifier, DBMTransformer, DBNTransformer
from skdbn._backend import get_backend
from skdbn._core.inference.mean_field import MeanField
from skdbn._core.learning.contrastive import Contrastive, GradientOptions
from skdbn._core.learning.coupled import Coupled
from skdbn._core.model.machine import Machine
from skdbn._core.model.parameters import Parameters
from skdbn._core.model.units import Bernoulli

from .helpers import assert_drawn_from, binary_states, hide, joint_table, small, visible_table
from .test_gradients import chains_of, mean_gradient, taken

SHAPES = [(4, 3, 3), (4, 3, 2, 3), (4, 3), (5, 0)]  # the last two have couplings
every_shape = pytest.mark.parametrize("sizes", SHAPES, ids=str)


def symmetric(rng, size, deviation):
    upper = np.triu(rng.normal(0, deviation, (size, size)), 1)
    return upper + upper.T


def random_parameters(sizes, deviation=1.2):
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, deviation, sizes[i : i + 2]) for i in range(len(sizes) - 1)]
    couplings = [symmetric(rng, size, deviation) for size in sizes] if len(sizes) == 2 else []
    return weights, [rng.normal(0, 0.7, size) for size in sizes], couplings


def random_model(sizes, device="cpu", **settings):
    """Return an estimator with strong random weights, and the truth about it."""
    weights, biases, couplings = parameters = random_parameters(sizes)
    settings |= {"n_iter": 0, "device": device, "random_state": 0}
    X = np.tile(binary_states(sizes[0]), (8, 1))
    if couplings:
        model = BoltzmannMachine(sizes[1], **settings).fit(X)
        model.visible_couplings_, model.hidden_couplings_ = couplings
        model.components_, (model.intercept_visible_, model.intercept_hidden_) = (
            weights[0].T,
            biases,
        )
    else:
        model = DBMTransformer(sizes[1:], pretrain_n_iter=0, **settings).fit(X)
        model.coefs_, (model.intercept_visible_, *model.intercepts_) = weights, biases
    return model, *visible_table(sizes, *parameters)


@pytest.mark.slow
@every_shape
@pytest.mark.parametrize(
    "how", [{}, {"init": 0, "n_steps": 60}, {"n_temperatures": 4, "n_steps": 30}], ids=str
)
def test_samples_follow_the_exact_distribution(sizes, how, device):
    model, states, log_p, _ = random_model(sizes, device)
    how = {**how, "init": states[0]} if "init" in how else {"n_steps": 60, **how}
    assert_drawn_from(model.sample(4000, **how), states, log_p)


@every_shape
def test_conditional_samples(sizes, device):
    model, states, log_p, _ = random_model(sizes, device)
    given = np.array([1, 0, *[np.nan] * (sizes[0] - 2)])
    fits = (states[:, :2] == given[:2]).all(axis=1)
    assert_drawn_from(model.sample(3000, given=given, n_steps=40), states[fits], log_p[fits])


@every_shape
def test_log_partition(sizes, device):
    model, _, _, log_z = random_model(sizes, device)
    assert_allclose(model.log_partition().value, log_z)
    estimate = model.log_partition(method="ais")
    assert_allclose([estimate.value, estimate.reverse], log_z, atol=0.06)


@pytest.mark.parametrize("sizes", [*SHAPES[:2], (3, 13)], ids=str)
def test_the_bound_rises_with_mean_field_and_stays_below_the_truth(sizes, device):
    model, states, log_p, _ = random_model(sizes, device)
    bounds = [model.set_params(n_mean_field_steps=n).score_samples(states) for n in range(1, 12)]
    assert (np.diff(bounds, axis=0) > -1e-7).all() and (bounds[-1] > bounds[0]).any()
    assert (bounds[-1] < log_p).all() and (log_p - bounds[-1]).mean() < 1


@pytest.mark.parametrize("sizes", SHAPES[2:], ids=str)
def test_small_general_machines_score_exactly(sizes, device):
    model, states, log_p, _ = random_model(sizes, device)
    assert_allclose(model.score_samples(states), log_p)


@every_shape
def test_scores_with_gaps_bound_the_marginal(sizes, device):
    model, states, log_p, _ = random_model(sizes, device)
    rows = hide(states, 0.4)
    truth = [logsumexp(log_p[((states == row) | np.isnan(row)).all(axis=1)]) for row in rows]
    gaps = truth - model.score_samples(rows)
    assert gaps.min() > -1e-6 and gaps.mean() < 0.5


def test_transform_is_the_mean_field_fixed_point_and_gives_the_bound(device):
    model, V, _, log_z = random_model((4, 3, 3), device, n_mean_field_steps=200, output_layer="all")
    H1, H2 = np.hsplit(H := model.transform(V), 2)
    (W1, W2), (b1, b2) = model.coefs_, model.intercepts_
    assert_allclose(H1, expit(V @ W1 + H2 @ W2.T + b1))
    assert_allclose(H2, expit(H1 @ W2 + b2))
    energy = V @ model.intercept_visible_ + ((V @ W1 + b1) * H1 + (H1 @ W2 + b2) * H2).sum(axis=1)
    assert_allclose(model.score_samples(V), energy + (entr(H) + entr(1 - H)).sum(axis=1) - log_z)
    assert_allclose(model.inverse_transform(H), expit(H1 @ W1.T + model.intercept_visible_))


@every_shape
@pytest.mark.parametrize("sampler", ["pcd", "cd", "pt"])
def test_the_mean_gradient_is_mean_field_minus_exact_statistics(sizes, sampler, device):
    xp, (weights, biases, couplings) = get_backend(device, float), random_parameters(sizes, 0.7)
    parameters = Parameters(weights, biases, couplings=couplings).pack(xp)
    machine = Machine(xp, [Bernoulli()] * len(sizes), parameters)
    means, V = [xp.zeros(size) for size in sizes], binary_states(sizes[0])[[1, 6, 7, 11]]
    chains, options = (
        chains_of(machine, 2000, sampler, 12),
        GradientOptions(False, n_mean_field_steps=30),
    )
    objective = (Coupled if couplings else Contrastive)(chains, means, options)
    sampled = mean_gradient(objective, [np.tile(V, (500, 1))], 0 if sampler == "cd" else 10, 12)

    def statistics(states, shares):
        pairs = pairwise(states)
        inner = [s.T * shares @ s * (1 - np.eye(s.shape[1])) for s in states] if couplings else []
        parts = [*(a.T * shares @ b for a, b in pairs), *(shares @ s for s in states), *inner]
        return np.concatenate([part.ravel() for part in parts])

    inferred = map(xp.to_numpy, MeanField(machine, means, 30).states(xp.asarray(V)))
    states, total = joint_table(sizes, weights, biases, couplings)
    exact = statistics([*inferred], np.full(4, 0.25)) - statistics(
        states, np.exp(total - logsumexp(total))
    )
    assert_allclose(taken(objective, sampled), exact, atol=0.015)


def test_an_ising_model_is_recovered():
    rng = np.random.default_rng(0)
    couplings = symmetric(rng, 12, 0.8)
    biases = rng.normal(0, 0.5, 12) - couplings.sum(axis=1) / 2
    states, log_p, _ = visible_table((12,), [], [biases], [couplings])
    model = BoltzmannMachine(0, random_state=0).fit(rng.choice(states, 50_000, p=np.exp(log_p)))
    learned, pairs = model.visible_couplings_, np.triu_indices(12, 1)
    assert_array_equal(learned, learned.T)
    assert not learned.diagonal().any() and not hasattr(model, "transform")
    assert np.corrcoef(couplings[pairs], learned[pairs])[0, 1] > 0.99
    assert_allclose(np.polyfit(couplings[pairs], learned[pairs], 1)[0], 1, atol=0.03)


def test_hidden_units_learn_what_pairs_cannot():
    states = binary_states(3)
    X = np.tile(states[states.sum(axis=1) % 2 == 0], (500, 1))  # parity
    scores = [BoltzmannMachine(n, n_iter=200, random_state=0).fit(X).score(X) for n in (0, 6)]
    assert_allclose(scores[0], np.log(1 / 8), atol=0.01)
    assert scores[1] > scores[0] + 0.3


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(8, 6), (8, 6, 4)], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_joint_training_improves_on_pretraining_and_that_on_nothing(sizes, seed):
    X = load_digits().data[:, 18:46] > 7
    stages = [{"pretrain_n_iter": 0, "n_iter": 0}, {"n_iter": 0}, {}]
    scores = [DBMTransformer(sizes, random_state=seed, **s).fit(X).score(X) for s in stages]
    assert scores[0] + 1 < scores[1] < scores[2] - 0.05


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [150, 1797])
def test_no_default_layer_dies_or_saturates(n_rows):
    model = DBMTransformer(output_layer="all", random_state=0)
    for layer in np.hsplit(model.fit_transform(load_digits().data[:n_rows]), 2):
        assert 0.05 < layer.mean() < 0.95 and np.quantile(layer.std(axis=0), 0.1) > 0.05


def test_a_sparsity_target_reaches_every_layer(digits):
    model = small(
        DBMTransformer, sparsity_target=0.1, n_iter=60, learning_rate=0.1, output_layer="all"
    )
    assert_allclose(model.fit_transform(digits[0]).mean(axis=0), 0.1, atol=0.05)


def test_real_inputs_get_a_density(wine):
    X = wine[0][:, [0, 6]]
    model = DBMTransformer((6, 4), random_state=0).fit(X)
    axes = [np.linspace(c.mean() - 6 * c.std(), c.mean() + 6 * c.std(), 150) for c in X.T]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    mass = np.exp(model.score_samples(grid)).sum() * np.prod([axis[1] - axis[0] for axis in axes])
    assert 0.8 < mass < 1.001
    assert_allclose(model.sample(2000).mean(axis=0), X.mean(axis=0), atol=0.15)


@pytest.mark.parametrize("sizes", [(8,), (8, 6)], ids=str)
def test_the_net_starts_as_the_machine(sizes, digits, device):
    model = small(
        DBMClassifier, hidden_layer_sizes=sizes, n_iter=0, n_mean_field_steps=60, device=device
    )
    assert_allclose(model.fit_transform(*digits), model.dbm_.transform(digits[0]), atol=1e-5)
    assert model.coefs_[0].shape == (64 + sum(sizes[1:]), 8)


def test_the_classifier_reuses_a_machine(digits, tmp_path, capsys):
    first = small(DBMClassifier, memory=tmp_path).fit(*digits)
    second = small(DBMClassifier, memory=tmp_path, verbose=1).fit(*digits)
    assert len(capsys.readouterr().out.splitlines()) == 3
    frozen = DBMClassifier(pretrainer=FrozenEstimator(first.dbm_), n_iter=3, random_state=0)
    for model in (second, frozen.fit(*digits)):
        assert_array_equal(model.predict_proba(digits[0]), first.predict_proba(digits[0]))


@pytest.mark.parametrize("kind", [DBMTransformer, DBMClassifier])
def test_a_frozen_stack_starts_a_machine(kind, digits):
    stack = small(DBNTransformer).fit(digits[0])
    model = kind(pretrainer=FrozenEstimator(stack), n_iter=1).fit(*digits)
    assert model.transform(digits[0]).shape == (300, 6)
    assert_array_equal(model.rbms_[1].components_, stack.rbms_[1].components_)


@pytest.mark.slow
def test_the_couplings_of_an_ordered_lattice_are_recovered():
    rng, sites = np.random.default_rng(1), np.arange(36).reshape(6, 6)
    spins, parity = rng.choice([-1, 1], (3000, 6, 6)), np.indices((6, 6)).sum(axis=0) % 2
    for step in range(400):
        field = sum(np.roll(spins, shift, axis) for shift in (1, -1) for axis in (1, 2))
        drawn = np.sign(2 * field / 1.8 - rng.logistic(size=spins.shape))
        spins = np.where(parity == step % 2, drawn, spins)
    couplings = (
        BoltzmannMachine(0, random_state=0).fit(spins.reshape(-1, 36) > 0).visible_couplings_
    )
    neighbors = [couplings[sites, np.roll(sites, 1, axis)] for axis in (0, 1)]
    assert_allclose(np.mean(neighbors), 4 / 1.8, rtol=0.1)


def test_a_wide_layer_is_updated_one_unit_after_another(device):
    xp, rng = get_backend(device, float), np.random.default_rng(0)
    upper, bias, expected = (
        np.triu(rng.normal(size=(70, 70)), 1),
        rng.normal(size=70),
        rng.random((5, 70)),
    )
    parameters = Parameters(
        [np.zeros((70, 1))], [bias, np.zeros(1)], couplings=[upper + upper.T, np.zeros((1, 1))]
    )
    machine = Machine(xp, [Bernoulli()] * 2, parameters.map(xp.asarray))
    states = [xp.asarray(expected.copy()), xp.zeros(5, 1)]
    machine.sweep(states, [0], sample=False)
    for unit in range(70):
        expected[:, unit] = expit(bias[unit] + expected @ (upper + upper.T)[unit])
    assert_allclose(xp.to_numpy(states[0]), expected)
