"""Later chunks neither move the scaling under the weights, nor slip past the checks of `fit`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_fit2d_1sample

from skdbn import BernoulliRBM, DBNClassifier, DBNRegressor, DBNTransformer, GaussianRBM, MixedRBM

from .helpers import every_estimator, every_learner, hide, partial_fit, small


@every_learner
@pytest.mark.parametrize("data", ["binary", "real"])
def test_new_rows_change_nothing_at_a_rate_of_zero(kind, data, wine):
    X, y = wine[0] > wine[0].mean(axis=0) if data == "binary" else wine[0], wine[1]
    model = small(kind).fit(X, y).set_params(learning_rate=0)
    before = model.transform(X)
    partial_fit(model, 2.0 * X[:1], y[:1], range(3))
    model.set_params(warm_start=True).fit(np.vstack([X, 2.0 * X[:1]]), np.append(y, 0))
    assert_allclose(model.transform(X), before, atol=0.01)


def test_new_targets_change_nothing_at_a_rate_of_zero(wine):
    model = small(DBNRegressor).fit(*wine).set_params(learning_rate=0)
    before = model.predict(wine[0])
    assert_allclose(model.partial_fit(wine[0][:1], [1000]).predict(wine[0]), before, atol=1e-5)


@pytest.mark.parametrize("kind", [GaussianRBM, MixedRBM, DBNTransformer])
@pytest.mark.parametrize("constant", [0, 5])
def test_a_column_that_is_constant_at_first_becomes_real(kind, constant):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=300), rng.normal(20, 10, 300)])
    X[:50, 1] = constant
    model = small(kind).partial_fit(X[:50]).partial_fit(X[50:])
    real_unit = model.encode(X[50:])[:, 0 if kind is MixedRBM else 1]
    assert np.corrcoef(real_unit, X[50:, 1])[0, 1] > 0.999


def test_a_column_that_outgrows_its_range_is_named(digits):
    rbm = small(BernoulliRBM).partial_fit(digits[0] > 8)
    with pytest.warns(UserWarning, match="Column 2 is clipped.*input_range"):
        rbm.partial_fit(digits[0])


@pytest.mark.parametrize(
    "values, cause",
    [
        ([f"N{n}A" for n in range(60)], "identifiers"),
        (["2021-03-04"] * 60, "dates"),
        ([f"{n},5" for n in range(60)], "numbers as text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_partial_fit_refuses_the_columns_that_fit_does(values, cause):
    with pytest.raises(ValueError, match=cause):
        small(MixedRBM).partial_fit(pd.DataFrame({"odd": values}))


@every_estimator
@pytest.mark.parametrize("chunk", [1, 300])
def test_a_collapse_in_a_stream_names_the_rate_and_keeps_the_model(kind, chunk, digits):
    model = small(kind).fit(*digits).set_params(learning_rate=1e4)
    before = model.transform(digits[0])
    with pytest.raises(ValueError, match="Lower learning_rate"):
        partial_fit(model, digits[0][:chunk], digits[1][:chunk])
    assert_allclose(model.transform(digits[0]), before)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.5, 0.8])
def test_pretraining_through_many_gaps_does_no_harm(share, wine):
    def accuracy(seed, **settings):
        X, y = hide(wine[0], share, seed), wine[1]
        model = DBNClassifier(random_state=seed, **settings).fit(X[::2], y[::2])
        return model.score(X[1::2], y[1::2])

    pretrained, plain = (
        np.mean([accuracy(seed, pretrain_n_iter=n) for seed in range(3)]) for n in ("auto", 0)
    )
    assert pretrained > plain - 0.04


@every_estimator
def test_a_default_estimator_takes_one_row(kind):
    check_fit2d_1sample(kind.__name__, kind())
