"""Bad input gets a clear error, and odd input just works."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from skdbn import BernoulliRBM, DBNClassifier, DBNTransformer, GaussianRBM

from .helpers import (
    ESTIMATORS,
    every_classifier,
    every_estimator,
    every_learner,
    small,
)

RNG = np.random.default_rng(0)
TABLE, LABELS = RNG.random((40, 5)), np.arange(40) % 2


@every_estimator
@pytest.mark.parametrize(
    "X, cause",
    [
        (np.where(TABLE > 0.9, np.inf, TABLE), "infinity"),
        (TABLE[:0], "0 sample"),
        (TABLE[:, :0], "0 feature"),
        (TABLE * 1e200, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named_and_the_earlier_fit_survives(kind, X, cause):
    model = small(kind).fit(TABLE, LABELS)
    before = model.transform(TABLE)
    with pytest.raises(ValueError, match=cause):
        model.fit(X, LABELS[: len(X)])
    assert_array_equal(model.transform(TABLE), before)


@every_estimator
def test_a_changed_column_count(kind):
    model = small(kind, warm_start=True).fit(TABLE, LABELS)
    for method in (model.fit, model.partial_fit, lambda X, _: model.transform(X)):
        with pytest.raises(ValueError, match=r"4 features, but .* expecting 5"):
            method(TABLE[:, :4], LABELS)


@every_estimator
@pytest.mark.parametrize("value", [np.nan, -3, "nonsense"])
def test_every_parameter_is_checked(kind, value):
    for name in kind().get_params():
        if (name, value) != ("memory", "nonsense") and name not in ("unlabeled", "missing_values"):
            with pytest.raises(ValueError, match=name):
                small(kind, **{name: value}).fit(TABLE, LABELS)


@pytest.mark.parametrize(
    "kind", [kind for kind in ESTIMATORS if hasattr(kind, "hidden_layer_sizes")]
)
@pytest.mark.parametrize("sizes", [(), (0,), (3, 2.5)])
def test_impossible_layers(kind, sizes):
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        kind(sizes).fit(TABLE, LABELS)


@pytest.mark.parametrize("kind", [DBNTransformer, DBNClassifier])
@pytest.mark.parametrize(
    "sizes, width", [(30, 30), ((1,), 1), ([4, 1, 3], 3), (np.array([4, 2]), 2)]
)
def test_odd_layers(kind, sizes, width):
    assert small(kind, hidden_layer_sizes=sizes).fit_transform(TABLE, LABELS).shape == (40, width)


@every_estimator
@pytest.mark.parametrize(
    "X",
    [TABLE[:, :1], TABLE[:2], np.ones((40, 3)), TABLE * [0, 0, 1, 1, 1], TABLE > 0.5, TABLE + 1e9],
    ids=["one column", "two rows", "constant", "some constant", "bool", "around 1e9"],
)
def test_odd_data(kind, X):
    X = X.copy()
    X.flags.writeable = False
    model = small(kind, batch_size=100).fit(X, LABELS[: len(X)])
    assert np.isfinite(model.transform(X)).all()


@pytest.mark.slow
@every_learner
def test_units_do_not_matter(kind, wine, digits):
    for (X, y), other in [
        (wine, wine[0] * np.logspace(-3, 3, 13) + 1e3),
        (digits, digits[0] * 2 - 16),
    ]:
        assert_allclose(
            small(kind).fit_transform(other, y), small(kind).fit_transform(X, y), atol=0.02
        )


@every_classifier
def test_columns_around_1e9_keep_their_information(kind, wine):
    X = wine[0] + 1e9
    assert small(kind, n_iter=60, learning_rate=0.02).fit(X, wine[1]).score(X, wine[1]) > 0.95


@every_estimator
def test_huge_pre_activations(kind):
    model = small(kind).fit(TABLE, LABELS)
    for method in ("transform", "predict_log_proba", "free_energy"):
        if hasattr(model, method):
            assert np.isfinite(getattr(model, method)(1e4 * (TABLE - 0.5))).all()


@every_learner
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_input_gives_the_same_model(kind, container, digits):
    X, y = digits
    assert_allclose(
        small(kind).fit_transform(container(X), y), small(kind).fit_transform(X, y), atol=1e-3
    )


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM])
def test_every_rbm_method_takes_sparse_rows(kind, digits):
    X = digits[0]
    rbm, rows = small(kind).fit(X), sparse.csr_array(X)
    H = rbm.transform(X)
    assert_allclose(rbm.score_samples(rows), rbm.score_samples(X))
    assert_allclose(rbm.energy(rows, H), rbm.energy(X, H))
    assert_allclose(rbm.gibbs(rows, random_state=0), rbm.gibbs(X, random_state=0))


def test_data_that_fills_the_unit_range_is_left_alone():
    rbm = small(BernoulliRBM).fit(TABLE * 0.8)
    assert_allclose(rbm.transform(TABLE), expit(TABLE @ rbm.components_.T + rbm.intercept_hidden_))


def test_ranges_are_shared_by_pixels_and_clipped(digits, wine):
    def scaled_as(X, expected, **settings):
        rbm = small(BernoulliRBM, **settings).fit(X)
        assert_allclose(
            rbm.transform(X), expit(expected @ rbm.components_.T + rbm.intercept_hidden_)
        )
        return rbm

    rbm = scaled_as(digits[0], digits[0] / 16)
    assert_array_equal(rbm.transform(np.full((1, 64), 99)), rbm.transform(np.full((1, 64), 16)))
    assert set(np.unique(rbm.sample(5))) == {0, 16}
    scaled_as(wine[0], (wine[0] - wine[0].min(axis=0)) / np.ptp(wine[0], axis=0))
    scaled_as(digits[0], (digits[0] / 4 - 1).clip(0, 1), input_range=(4, 8))


def test_visible_units_follow_the_data(digits, wine):
    cases = [(digits[0], "bernoulli"), (TABLE, "gaussian"), (np.sign(TABLE - 0.5), "bernoulli")]
    for X, units in [*cases, (wine[0], "gaussian"), (TABLE * 1e-3, "gaussian")]:
        assert small(DBNTransformer).fit(X).visible_units_ == units


@every_estimator
def test_a_row_does_not_depend_on_its_neighbors(kind, digits):
    X = np.tile(digits[0], (40, 1))  # several blocks
    model = small(kind).fit(*digits)
    assert_allclose(model.transform(X)[-300:], model.transform(digits[0]), atol=1e-12)
