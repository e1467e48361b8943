"""Default predictors neither overfit nor underfit, and know how sure they are."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import f1_score, log_loss, root_mean_squared_error
from sklearn.pipeline import make_pipeline

from skdbn import BernoulliRBM, DBNClassifier, DBNRegressor, DBNTransformer
from skdbn._backend import get_backend
from skdbn._core.model.linear_path import with_path, without_path
from skdbn._core.model.network import Network
from skdbn._core.model.parameters import Parameters
from skdbn._core.model.units import UNITS

from .helpers import every_classifier, partial_fit, small
from .test_contract import interrupt_at


@pytest.mark.slow
@every_classifier
@pytest.mark.parametrize(
    "n_rows, offset", [(150, 0), (2500, -4.2)], ids=["few rows", "2 % positives"]
)
def test_noisy_labels_get_about_the_best_loss(kind, n_rows, offset):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 5000, 12))
    chances = expit(0.7 * X[:, 0] + offset)
    y = rng.random(len(X)) < chances
    model = kind(random_state=0).fit(X[:n_rows], y[:n_rows])
    loss = log_loss(y[n_rows:], model.predict_proba(X[n_rows:]))
    assert loss < 1.02 * log_loss(y[n_rows:], np.full(5000, y[:n_rows].mean()))
    assert loss < 1.12 * log_loss(y[n_rows:], chances[n_rows:])


@pytest.mark.parametrize("n_rows", [200, 2500], ids=["anew", "going on"])
def test_the_history_is_that_of_the_epochs_behind_the_model(n_rows, device):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    model = DBNClassifier(16, device=device, random_state=0).fit(X, X.sum(axis=1) > X[::-1, 0])
    assert [*map(len, model.history_.values())] == [model.n_iter_]
    assert DBNClassifier(16, n_iter=7).fit(X, X[:, 0] > 0).n_iter_ == 7


def test_an_interrupt_in_the_search_keeps_its_best_epoch(wine):
    model = small(DBNClassifier, n_iter="auto").set_callbacks(interrupt_at(4 + 20))
    with pytest.raises(KeyboardInterrupt):
        model.fit(*wine)
    assert 0 < model.n_iter_ <= 20 and model.score(*wine) > 0.9


def test_ramps_follow_a_step_in_a_skewed_column_and_start_at_zero():
    x = np.random.default_rng(0).lognormal(0, 2, (1500, 1))
    y = (x[:, 0] > 0.3) & (x[:, 0] < 1)
    assert (
        DBNClassifier(32, random_state=0).fit(x[:1000], y[:1000]).score(x[1000:], y[1000:]) > 0.95
    )
    start = DBNClassifier(32, n_iter=0, random_state=0).fit(x, y)
    assert_allclose(start.transform(x), start.rbms_[0].transform(x), atol=1e-5)
    assert not hasattr(start, "input_shift_")


@pytest.mark.parametrize("units", ["bernoulli", "rectified"])
@pytest.mark.parametrize("sizes", [(3, 4, 2), (3, 4, 5, 3, 2)], ids=str)
def test_a_path_adds_its_linear_function_and_comes_out_again(units, sizes):
    rng, xp = np.random.default_rng(0), get_backend("cpu", float)
    net = Parameters(
        [rng.normal(size=sizes[i : i + 2]) for i in range(len(sizes) - 1)],
        [rng.normal(size=size) for size in sizes[1:]],
    )
    path, X = Parameters([rng.normal(size=(3, 2))], [rng.normal(size=2)]), rng.normal(size=(9, 3))
    kinds = [*[UNITS[units]] * (len(sizes) - 2), UNITS["gaussian"]]
    plain, both = (Network(xp, kinds, p).last_field(X) for p in (net, with_path(net, path, units)))
    assert_allclose(both - plain, X @ path.weights[0] + path.biases[0], rtol=0.003)
    for found, original in zip(
        without_path(with_path(net, path, units), units), (net, path), strict=True
    ):
        for pair in zip(found.arrays, original.arrays, strict=True):
            assert_allclose(*pair, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_few_collinear_spectra(seed):
    rng, channels = np.random.default_rng(seed), np.linspace(0, 1, 125)
    bands = np.exp(-0.5 * ((channels - np.linspace(0.3, 0.7, 5)[:, None]) / 0.08) ** 2)
    amounts, drift = rng.random((300, 5)), rng.normal(size=(300, 2)) @ [channels**0, channels]
    X, y = amounts @ bands + drift + rng.normal(0, 0.01, (300, 125)), amounts[:, 2]
    model = DBNRegressor(random_state=seed).fit(X[:90], y[:90])
    assert model.score(X[90:], y[90:]) > 0.9
    outputs = model.encode(X)
    for weights, bias in zip(model.coefs_, model.intercepts_, strict=True):
        outputs = expit(fields := outputs @ weights + bias)
    assert_allclose(fields[:, 0] * y[:90].std() + y[:90].mean(), model.predict(X), atol=1e-4)
    assert pickle.loads(pickle.dumps(model)).partial_fit(X[:90], y[:90]).score(X[90:], y[90:]) > 0.9


@pytest.mark.parametrize("seed", range(2))
def test_a_growing_seasonal_series_is_followed_beyond_its_training_years(seed):
    rng, months = np.random.default_rng(seed), np.arange(144)
    series = 110 * np.exp(
        0.01 * months + 0.2 * np.sin(months * np.pi / 6) + rng.normal(0, 0.03, 144)
    )
    X, y = np.lib.stride_tricks.sliding_window_view(series, 12)[:-1], series[12:]
    ours, ridge = (
        root_mean_squared_error(y[-36:], model.fit(X[:-36], y[:-36]).predict(X[-36:]))
        for model in (DBNRegressor(random_state=seed), RidgeCV())
    )
    assert ours < 1.3 * ridge


@pytest.mark.slow
@pytest.mark.parametrize("n_rows, n_iter", [(300, "auto"), (3000, "auto"), (1000, 20)])
def test_intervals_cover_nine_rows_in_ten_where_the_noise_grows(n_rows, n_iter, device):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (n_rows + 4000, 2))
    y = 5 * np.sin(X[:, 1]) + rng.normal(0, 0.3 + 0.5 * X[:, 0])
    model = DBNRegressor((64, 64), n_iter=n_iter, device=device, random_state=0)
    means, deviations = model.fit(X[:n_rows], y[:n_rows]).predict(X[n_rows:], return_std=True)
    covered, quiet = abs(y[n_rows:] - means) < 1.645 * deviations, X[n_rows:, 0] < 5
    assert 0.85 < covered.mean() < 0.95
    assert min(covered[quiet].mean(), covered[~quiet].mean()) > 0.8
    assert deviations[~quiet].mean() > 1.4 * deviations[quiet].mean()


def test_deviations_have_the_targets_shape_and_follow_a_stream(wine):
    X, y = wine[0][:, 2:], wine[0][:, :2]
    model = small(DBNRegressor)
    for rows in np.random.default_rng(0).integers(178, size=(100, 20)):
        model.partial_fit(X[rows], y[rows])
    means, deviations = model.predict(X, return_std=True)
    assert_allclose((((y - means) / deviations) ** 2).mean(axis=0), 1, atol=0.4)


def test_multilabel_targets(device):
    X, Y = make_multilabel_classification(900, n_classes=4, random_state=0)
    model = DBNClassifier(64, device=device, random_state=0).fit(X[:600], Y[:600])
    chances = model.predict_proba(X[600:])
    assert_allclose(model.predict(X[600:]), chances > 0.5)
    assert_allclose(np.exp(model.predict_log_proba(X[600:])), chances)
    assert f1_score(Y[600:], chances > 0.5, average="micro") > 0.75
    assert partial_fit(model, X, Y, range(4)).classes_.tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="4 columns of zeros and ones"):
        model.partial_fit(X, 2 * Y)


@pytest.mark.slow
def test_a_stack_gives_features_as_good_as_a_pipeline_of_rbms():
    X, y = load_digits(return_X_y=True)
    rbms = [BernoulliRBM(size, random_state=0) for size in (100, 80, 60)]
    stack, pipeline = (
        make_pipeline(*steps, LogisticRegression(max_iter=500))
        .fit(X[::2], y[::2])
        .score(X[1::2], y[1::2])
        for steps in ([DBNTransformer((100, 80, 60), random_state=0)], rbms)
    )
    assert stack > pipeline - 0.005
