"""Each kind of unit against quadrature, enumeration and SciPy's distributions."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp, softmax

from skdbn._backend import get_backend
from skdbn._core.model.mixed_units import categorical_parts
from skdbn._core.model.units import UNITS, Categorical

from .helpers import assert_drawn_from, support

KINDS = {**UNITS, "categorical": Categorical()}


@pytest.mark.parametrize("kind", KINDS)
def test_mean_and_log_normalizer(kind, device):
    xp, field = get_backend(device, float), np.array([[-3.0, 0.4], [2.5, 0.0]])
    states, log_weights = support(kind, 2)
    scores = field @ states.T + log_weights
    mean, second_mean = xp.asarray(field.copy()), xp.zeros(2, 2)
    KINDS[kind].mean(xp, mean)
    log_normalizer = KINDS[kind].log_normalizer(xp, xp.asarray(field), second_mean)
    assert_allclose(xp.to_numpy(log_normalizer).sum(axis=1), logsumexp(scores, axis=1), atol=1e-6)
    for result in (mean, second_mean):
        assert_allclose(xp.to_numpy(result), softmax(scores, axis=1) @ states, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_extreme_fields_stay_finite(kind, device):
    xp = get_backend(device)
    field = xp.asarray([[-1000.0, -90, 90, 1000]])
    mean, sample = xp.zeros(1, 4), xp.zeros(1, 4)
    log_normalizer = KINDS[kind].log_normalizer(xp, field, mean)
    KINDS[kind].sample(xp, field, sample)
    KINDS[kind].mean(xp, field)
    assert np.isfinite(xp.to_numpy(log_normalizer)).all()
    assert_allclose(xp.to_numpy(mean), xp.to_numpy(field), atol=1e-6)
    assert_allclose(xp.to_numpy(sample), xp.to_numpy(field), atol=5)


@pytest.mark.parametrize("field", [-40.0, -16.0, -14.0, -9.0, -1.0, 0.0, 3.0])
def test_rectified_units_are_truncated_gaussians(field, device):
    xp, truth = get_backend(device), stats.truncnorm(-field, np.inf, loc=field)
    fields, draws = xp.zeros(5000, 1) + field, xp.zeros(5000, 1)
    UNITS["rectified"].sample(xp, fields, draws)
    UNITS["rectified"].mean(xp, fields)
    assert stats.kstest(xp.to_numpy(draws)[:, 0], truth.cdf).pvalue > 1e-4
    assert_allclose(float(fields[0, 0]), truth.mean(), rtol=1e-3)


@pytest.mark.parametrize("kind", ["bernoulli", "categorical"])
def test_discrete_samples(kind, device):
    xp, field = get_backend(device), np.array([-2.0, 0.5, 1.0])
    draws = xp.zeros(50_000, 3) + xp.asarray(field)
    KINDS[kind].sample(xp, draws, draws)
    states, _ = support(kind, 3)
    assert_drawn_from(xp.to_numpy(draws), states, states @ field)


def test_the_recycled_noise_of_training_is_unbiased_and_changes():
    xp, logits = get_backend("cpu"), np.tile(np.float32([-8, -2, 0, 3]), (500, 1))
    draws = np.empty((2000, *logits.shape), np.float32)
    with xp.training():
        for out in draws:
            xp.bernoulli(logits, out)
    assert_allclose(draws.mean(axis=(0, 1), dtype=float), expit(logits[0]), atol=2e-3, rtol=0)
    assert_allclose(draws[..., 0].mean(dtype=float), expit(-8), rtol=0.2)
    assert abs(np.corrcoef(draws[1:, :, 2].ravel(), draws[:-1, :, 2].ravel())[0, 1]) < 0.01


@pytest.mark.parametrize("reach", [1, 19, 1000])
def test_softplus_sums_at_any_size(reach, device):
    xp, rng = get_backend(device, float), np.random.default_rng(0)
    x, shifts = (
        rng.normal(size=(4, 6)) * [[1], [30], [60], [1000]],
        rng.uniform(-reach, reach, (3, 6)),
    )
    slope = xp.zeros(4, 3, 6)
    sums = xp.to_numpy(xp.softplus_sums(xp.asarray(x), xp.asarray(shifts), slope))
    exact = np.logaddexp(0, x[:, None] + shifts).sum(axis=2)
    assert_allclose(np.diff(sums), np.diff(exact), atol=1e-7)
    assert_allclose(xp.to_numpy(slope), expit(x[:, None] + shifts), atol=1e-8)


def test_groups_of_several_sizes_are_separate_softmaxes(device):
    xp, sizes, field = get_backend(device), [1, 2, 2, 4], np.random.default_rng(0).normal(size=9)
    ((units, n_units),) = categorical_parts(sizes)
    means, draws = (xp.zeros(20_000, n_units) + xp.asarray(field) for _ in range(2))
    units.mean(xp, means)
    units.sample(xp, draws, draws)
    expected = np.concatenate([softmax(part) for part in np.split(field, [1, 3, 5])])
    assert_allclose(xp.to_numpy(means)[-1], expected, atol=1e-6)
    states = np.array([np.hstack(parts) for parts in itertools.product(*map(np.eye, sizes))])
    assert_drawn_from(xp.to_numpy(draws), states, states @ field)
