"""Partition functions, scores and samples against enumeration and quadrature."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from skdbn import BernoulliRBM, DiscriminativeRBMClassifier, GaussianRBM

from .helpers import assert_drawn_from, binary_states, log_marginal, log_partition, small

STATES = binary_states(6)


def planted(visible="bernoulli", hidden="bernoulli", n_hidden=2, device="cpu"):
    """Return an RBM with random weights, and what the references need to know of it."""
    rng = np.random.default_rng(1)
    kind, X = (
        (BernoulliRBM, STATES) if visible == "bernoulli" else (GaussianRBM, rng.random((50, 2)))
    )
    rbm = small(kind, n_components=n_hidden, hidden_units=hidden, device=device)
    rbm.set_params(**{"covariance": "diagonal"} if kind is GaussianRBM else {}).fit(X)
    limit = 0.6 if hidden == "rectified" else 2 / (n_hidden / 2) ** 0.5
    rbm.components_ = rng.uniform(-limit, limit, rbm.components_.shape)
    rbm.intercept_hidden_ = rng.normal(0, 0.5, n_hidden)
    rbm.intercept_visible_ = rng.normal(0, 0.5, X.shape[1])
    return rbm, arrays_of(rbm, visible)


def arrays_of(rbm, visible="bernoulli"):
    biases = [rbm.intercept_visible_, rbm.intercept_hidden_]
    return (visible, rbm.hidden_units), [rbm.components_.T], biases


def two_modes(n_hidden, device):
    """Return an RBM with 3:1 odds on two modes that Gibbs sampling never connects."""
    rbm = small(BernoulliRBM, n_components=n_hidden, device=device).fit(STATES[[0, -1] * 20])
    rbm.components_ = np.full((n_hidden, 6), 12 / n_hidden + 0.5)
    rbm.intercept_hidden_ = -rbm.components_.sum(axis=1) / 2
    rbm.intercept_visible_ = -rbm.components_.sum(axis=0) / 2 + np.log(3) / 6
    rbm.set_params(warm_start=True, n_iter=0).fit(STATES[[0, -1] * 20])  # at 1:1, not 3:1
    return rbm, arrays_of(rbm)


def assert_ais_finds(rbm, exact):
    result = rbm.log_partition(method="ais")
    assert 0 < result.stderr < 0.05
    assert abs(result.value - exact) < 3.5 * result.stderr
    assert abs(result.reverse - exact) < 0.25


@pytest.mark.parametrize("hidden", ["bernoulli", "rectified"])
@pytest.mark.parametrize("visible", ["bernoulli", "gaussian"])
def test_log_partition_of_every_unit_type(visible, hidden, device):
    rbm, model = planted(visible, hidden, device=device)
    exact = log_partition(*model)
    if "bernoulli" in (visible, hidden):
        assert_allclose(rbm.log_partition(method="exact")[:3], [exact, 0, exact], atol=1e-6)
    assert_ais_finds(rbm, exact)


def test_ais_with_separated_modes(device):
    rbm, model = two_modes(4, device)
    assert_ais_finds(rbm, log_partition(*model))


@pytest.mark.parametrize("seed", range(3))
def test_defaults_keep_distant_modes_and_ais_finds_them(seed):
    rng = np.random.default_rng(0)
    X = (rng.random((2000, 1)) < 0.3) ^ (rng.random((2000, 30)) < 0.05)
    rbm = BernoulliRBM(12, random_state=seed).fit(X)
    truth = -stats.entropy([0.3, 0.7]) - 30 * stats.entropy([0.05, 0.95])
    assert rbm.score(X) > truth - 0.1
    assert 0.1 < (rbm.sample(2000).mean(axis=1) > 0.5).mean() < 0.5
    assert_ais_finds(rbm, rbm.log_partition(method="exact").value)


def test_short_runs_on_a_large_model(device):
    X = np.random.default_rng(0).random((100, 1000)) < 0.2
    rbm = small(BernoulliRBM, device=device).fit(X)
    result = rbm.log_partition(method="ais", n_steps=200)
    assert abs(result.value - rbm.log_partition(method="exact").value) < 4 * result.stderr + 0.05


def test_ais_warns_with_both_values_when_the_directions_never_agree():
    X = np.repeat([[0.0], [1.0]], 20, axis=0) * np.ones(60)
    rbm = small(BernoulliRBM, n_components=40).fit(X)
    rbm.components_ = np.random.default_rng(0).normal(0, 3, (40, 60))
    with pytest.warns(ConvergenceWarning) as caught:
        result = rbm.log_partition(max_steps=2)
    assert f"{result.value:.2f}" in str(caught[0].message)
    assert f"{result.reverse:.2f}" in str(caught[0].message)


def test_an_exact_value_past_the_limit_is_refused(digits):
    with pytest.raises(ValueError, match="at most 25 binary units"):
        small(BernoulliRBM, n_components=26).fit(digits[0]).log_partition(method="exact")


def test_log_partition_is_reproducible_kept_and_dropped(digits):
    X = digits[0]
    rbm, twin = (small(BernoulliRBM, n_components=24).fit(X) for _ in range(2))
    assert rbm.log_partition() == twin.log_partition()
    default = rbm.log_partition()
    assert rbm.log_partition(n_steps=5) != default
    assert_allclose(rbm.score_samples(X), -rbm.free_energy(X) - default.value)
    longer = rbm.log_partition(max_steps=50_000)
    assert pickle.loads(pickle.dumps(rbm)).log_partition() == longer
    before = rbm.partial_fit(X).log_partition()
    assert before.value != longer.value
    rbm.intercept_visible_ += 1
    assert rbm.log_partition().value > before.value + 10


@pytest.mark.parametrize("hidden", ["bernoulli", "rectified"])
def test_scores_are_probabilities(hidden, device):
    rbm, model = planted(hidden=hidden, device=device)
    truth = log_marginal(*model, [STATES]) - log_partition(*model)
    assert_allclose(rbm.score_samples(STATES), truth, atol=1e-6)
    assert_allclose(np.exp(rbm.score_samples(STATES)).sum(), 1)


@pytest.mark.parametrize("hidden, tolerance", [("bernoulli", 1e-6), ("rectified", 0.03)])
def test_gaussian_density_integrates_to_one_in_the_users_units(hidden, tolerance):
    X = np.random.default_rng(0).gamma(3, size=(300, 2)) * [100, 0.01] + [1e4, 0]
    rbm = small(GaussianRBM, hidden_units=hidden, n_iter=20).fit(X)
    axes = [X[:, i].mean() + np.linspace(-12, 12, 400) * X[:, i].std() for i in range(2)]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
    density = np.exp(rbm.score_samples(grid)).reshape(400, 400)
    total = integrate.trapezoid(integrate.trapezoid(density, axes[1]), axes[0])
    assert_allclose(total, 1, atol=tolerance)


def test_scaling_a_column_changes_the_score_by_the_jacobian(wine):
    X, factors = wine[0], np.array([1e3, 1e-3, 1e3] + [1] * 10)
    plain, scaled = (small(GaussianRBM).fit(X * f).score_samples(X * f) for f in (1, factors))
    assert_allclose(scaled, plain - np.log(1e3), atol=1e-3)


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM])
def test_free_energy_sums_the_energy_over_hidden_states(kind, wine):
    X = wine[0][:10]
    rbm = small(kind, n_components=3).fit(wine[0])
    energies = [rbm.energy(X, np.tile(h, (10, 1))) for h in binary_states(3)]
    assert_allclose(rbm.free_energy(X), -logsumexp(-np.array(energies), axis=0))


@pytest.mark.parametrize("hidden", ["bernoulli", "rectified"])
def test_pseudo_likelihood(hidden, device):
    rbm, model = planted(hidden=hidden, device=device)
    own = log_marginal(*model, [STATES])
    flipped = [log_marginal(*model, [abs(STATES - flip)]) for flip in np.eye(6)]
    truth = sum(own - np.logaddexp(own, other) for other in flipped)
    assert_allclose(rbm.pseudo_likelihood(STATES), truth, atol=1e-6)


@pytest.mark.parametrize(
    "make, settings",
    [
        (lambda device: planted(device=device), {}),
        (lambda device: planted(n_hidden=13, device=device), {"n_temperatures": 1, "n_steps": 50}),
        (lambda device: planted(hidden="rectified", device=device), {"n_steps": 20}),
        (lambda device: two_modes(4, device), {}),
        (lambda device: two_modes(13, device), {}),
    ],
    ids=["exact", "gibbs", "rectified", "modes-exact", "modes-tempered"],
)
def test_free_and_conditional_samples(make, settings, device):
    rbm, model = make(device)
    scores = log_marginal(*model, [STATES])
    assert_drawn_from(rbm.sample(1000, **settings), STATES, scores)
    given, matching = [1, 0, *[np.nan] * 4], (STATES[:, :2] == [1, 0]).all(axis=1)
    assert_drawn_from(rbm.sample(1000, given=given, **settings), STATES[matching], scores[matching])


@pytest.mark.parametrize("hidden", ["bernoulli", "rectified"])
def test_gaussian_conditional_samples(hidden, device):
    rbm, _ = planted("gaussian", hidden, device=device)
    samples = rbm.sample(2000, given=[0.3, np.nan], n_steps=20)
    axis = np.linspace(-3, 4, 5000)
    density = np.exp(-rbm.free_energy(np.column_stack([np.full(5000, 0.3), axis])))
    assert_array_equal(samples[:, 0], 0.3)
    levels = np.interp(samples[:, 1], axis, density.cumsum() / density.sum())
    assert stats.kstest(levels, "uniform").pvalue > 1e-4


def test_gibbs_and_its_halves_keep_the_distribution(device):
    rbm, model = planted(device=device)
    by_steps = by_halves = np.zeros((3000, 6))
    for _ in range(25):
        by_steps, by_halves = rbm.gibbs(by_steps), rbm.sample_visible(rbm.sample_hidden(by_halves))
    for samples in (by_steps, by_halves):
        assert_drawn_from(samples, STATES, log_marginal(*model, [STATES]))


def test_chains_start_at_init():
    rbm, _ = two_modes(13, "cpu")
    assert_array_equal(rbm.sample(init=STATES[[0, -1, -1, 0]], n_steps=2), STATES[[0, -1, -1, 0]])


def test_classifier_predicts_and_samples_from_its_joint_distribution(device):
    labels = np.array(["a", "b", "c"])
    model = small(DiscriminativeRBMClassifier, n_components=3, device=device)
    model.fit(STATES, labels[np.arange(64) % 3])
    rng = np.random.default_rng(0)
    model.components_, model.label_components_ = rng.normal(size=(3, 6)), rng.normal(size=(3, 3))
    arrays = (
        ("bernoulli", "bernoulli", "categorical"),
        [model.components_.T, model.label_components_],
        [model.intercept_visible_, model.intercept_hidden_, model.intercept_label_],
    )
    joint = np.array([log_marginal(*arrays, [STATES, label[None]]) for label in np.eye(3)]).T
    marginal = logsumexp(joint, axis=1)
    assert_allclose(model.predict_log_proba(STATES), joint - marginal[:, None], atol=1e-9)
    assert_drawn_from(model.sample(3000, y="b"), STATES, joint[:, 1])
    assert_drawn_from(model.sample(3000), STATES, marginal)
    assert not hasattr(
        model.set_params(objective="discriminative").fit(STATES, STATES[:, 0]), "sample"
    )


@pytest.mark.parametrize("library", [pd, pl])
def test_samples_come_back_as_the_frame_of_the_fit(library, wine):
    frame = library.DataFrame({"alcohol": wine[0][:, 0], "proline": wine[0][:, -1]})
    samples = small(GaussianRBM).fit(frame).sample(4, given=[13.0, np.nan])
    assert isinstance(samples, library.DataFrame)
    assert list(samples.columns) == ["alcohol", "proline"]
    assert list(samples["alcohol"]) == [13.0] * 4


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"n_samples": 0}, "n_samples"),
        ({"n_steps": -1}, "n_steps"),
        ({"given": [1, 0]}, "given has 2 columns"),
        ({"given": [np.inf] * 6}, "infinity"),
        ({"n_samples": 3, "init": STATES[:2]}, "init must have 1 or n_samples=3"),
    ],
)
def test_bad_sampling_arguments(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        planted()[0].sample(**arguments)


def test_an_exact_value_takes_the_place_of_an_estimate_and_is_saved(wine):
    rbm = small(GaussianRBM, n_components=21).fit(wine[0][:, :2])
    assert rbm.log_partition().n_steps
    exact = rbm.log_partition(method="exact")
    assert rbm.log_partition() == pickle.loads(pickle.dumps(rbm)).log_partition() == exact


def test_a_classifier_refuses_to_draw_real_inputs_that_it_hardly_models(wine):
    with pytest.raises(ValueError, match="objective='generative'"):
        small(DiscriminativeRBMClassifier).fit(*wine).sample(1)


@pytest.mark.parametrize("input_range", [None, (0, 1)])
def test_a_pixel_that_is_lit_once_is_scored_like_the_other_grey_ones(input_range, digits):
    X = digits[0] / 16
    X[0, 0] = 3 / 255
    rbm = small(BernoulliRBM, n_components=4, input_range=input_range).fit(X)
    bits = X[:20].round()
    unnormalized = log_marginal(*arrays_of(rbm), [bits])
    hidden = binary_states(4)  # the helper for log Z would enumerate the 64 pixels
    fields = hidden @ rbm.components_ + rbm.intercept_visible_
    log_z = logsumexp(hidden @ rbm.intercept_hidden_ + np.logaddexp(0, fields).sum(axis=1))
    assert_allclose(rbm.score_samples(bits), unnormalized - log_z, rtol=1e-5)
