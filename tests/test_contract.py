"""What scikit-learn's users expect of any estimator."""

import inspect
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.callback import FitCallback
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import skdbn
from skdbn import DBNClassifier, DBNTransformer, GaussianRBM, RBMImputer

from .helpers import (
    ESTIMATORS,
    every_classifier,
    every_estimator,
    every_learner,
    partial_fit,
    small,
)

MINIBATCHES = "Weights change how often a row is drawn, which repeats do not match draw for draw."


@estimator_checks.parametrize_with_checks(
    [small(kind, n_iter=3 if not hasattr(kind, "predict") else 40) for kind in ESTIMATORS],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{data}_data": MINIBATCHES
        for data in ("dense", "sparse")
        if not isinstance(model, RBMImputer)  # it returns complete rows as they are
    },
)
@pytest.mark.filterwarnings("default")
def test_estimator_checks(estimator, check):
    check(estimator)


@every_estimator
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_checks_that_the_suite_leaves_out(kind, check):
    getattr(estimator_checks, check)(kind.__name__, small(kind))


@every_estimator
def test_the_docstring_is_true_to_the_signature_and_to_a_fit(kind, wine):
    sections = dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", kind.__doc__, re.M | re.S))
    listed = re.findall(r"^(\w+) : .*, default=(.*)", sections["Parameters"], re.M)
    assert dict(listed) == {name: repr(value) for name, value in kind().get_params().items()}
    assert [name for name, _ in listed[1:3]] == ["learning_rate", "n_iter"]
    headings = " ".join(re.findall(r"^(\w[\w, ]*)", sections["Attributes"], re.M))
    model = small(kind).fit(pd.DataFrame(wine[0]).add_prefix("x"), wine[1])
    assert all(hasattr(model, name) for name in re.findall(r"\w+_\b", headings))


@every_estimator
def test_the_source_can_be_inspected_and_has_few_ancestors(kind):
    assert f"class {kind.__name__}(" in inspect.getsource(kind)
    assert sum(base.__module__.startswith("skdbn") for base in kind.__mro__[1:]) <= 4


def test_importing_brings_in_no_optional_library():
    program = "import sys; from skdbn import *; assert not {'torch', 'matplotlib'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_every_estimator_is_tested():
    assert {kind.__name__ for kind in ESTIMATORS} == set(skdbn.__all__) - {
        "ConvolutionalRBM",  # it takes only images, and has its own tests
        "LogPartition",
        "SemiSupervisedKFold",
    }


@every_estimator
def test_containers_give_the_same_model(kind, wine):
    X, y = wine
    names = [f"c{i}" for i in range(13)]
    expected = small(kind).fit_transform(X, y)
    for frame, labels in [
        (pd.DataFrame(X, columns=names), pd.Series(y)),
        (pl.DataFrame(X, schema=names), pl.Series(y)),
        (X.tolist(), y.tolist()),
    ]:
        assert_allclose(small(kind).fit_transform(frame, labels), expected, atol=1e-5)


@every_classifier
@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [-1, 1],
        [2.0, 7.0],
        pd.Categorical(["a", "b"]),
        pd.array(["a", "b"]),
    ],
    ids=str,
)
def test_labels_of_any_type(kind, labels, wine):
    y = pd.Series(labels).iloc[(wine[1] > 0).astype(int)]
    model = small(kind, n_iter=40).fit(wine[0], y)
    assert list(model.classes_) == list(labels)
    assert model.score(wine[0], y) > 0.9


@every_estimator
def test_metadata_reaches_fit_through_a_pipeline(kind, wine):
    X, y = wine
    weights, scaled = np.arange(len(X)) % 3, StandardScaler().fit_transform(X)
    direct = small(kind).fit(scaled, y, weights, X_val=scaled[::9], y_val=y[::9])
    with sklearn.config_context(enable_metadata_routing=True):
        model = small(kind).set_fit_request(sample_weight=True, X_val=True, y_val=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = Pipeline([("scale", scaler), ("model", model)], transform_input=["X_val"])
        pipeline.fit(X, y, sample_weight=weights, X_val=X[::9], y_val=y[::9])
    assert model.history_ == direct.history_


def test_grid_searches(wine):
    pipeline = make_pipeline(small(DBNTransformer), LogisticRegression())
    grid = {"dbntransformer__n_iter": [0, 30]}
    assert GridSearchCV(pipeline, grid, cv=2).fit(*wine).best_params_ == {
        "dbntransformer__n_iter": 30
    }
    rbm = small(GaussianRBM, covariance="diagonal")  # the default is good before any epoch
    assert GridSearchCV(rbm, {"n_iter": [0, 30]}).fit(wine[0][::-1]).best_index_ == 1


def early_epochs(kind):
    """Count the epochs of a small estimator before its last phase."""
    return 4 * hasattr(kind, "pretrainer") + 2 * hasattr(kind, "joint_n_iter")


@every_estimator
def test_verbose_prints_a_line_per_epoch(kind, digits, capsys):
    small(kind).fit(*digits)
    assert capsys.readouterr().out == ""
    small(kind, verbose=1).fit(*digits)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == (6 if kind is DBNTransformer else early_epochs(kind) + 3)
    assert all(line.startswith(f"[{kind.__name__}] ") and "epoch" in line for line in lines)


class Recorder(FitCallback):
    """A callback that keeps the snapshots of the epochs, and can stop them."""

    def __init__(self, act=lambda n_epochs: False):
        self.act, self.open_tasks, self.n_epochs, self.snapshots = act, 0, 0, []

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        self.open_tasks += 1

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.open_tasks -= 1
        if context.task_name == "epoch":
            self.n_epochs += 1
            self.snapshots.append(fitted_estimator)
            return self.act(self.n_epochs)


@every_learner
def test_callbacks_get_working_snapshots(kind, digits):
    recorder = Recorder()
    model = small(kind).set_callbacks(recorder).fit(*digits)
    features = [snapshot.transform(digits[0]) for snapshot in recorder.snapshots[-3:]]
    assert recorder.open_tasks == 0
    assert not np.allclose(features[0], features[1])
    assert_array_equal(features[2], model.transform(digits[0]))
    assert_array_equal(features[2], small(kind).fit_transform(*digits))
    partial_fit(model, *digits)
    assert recorder.open_tasks == 0


@every_estimator
def test_a_callback_can_stop_training(kind, digits):
    assert small(kind).set_callbacks(Recorder(lambda _: True)).fit(*digits).n_iter_ == 1


def interrupt_at(epoch):
    def act(n_epochs):
        if n_epochs == epoch:
            raise KeyboardInterrupt

    return Recorder(act)


@every_estimator
def test_an_interrupt_keeps_the_finished_epochs(kind, digits):
    recorder = interrupt_at(early_epochs(kind) + 2)
    model = small(kind).set_callbacks(recorder)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*digits)
    assert model.n_iter_ == 2
    assert_array_equal(model.transform(digits[0]), recorder.snapshots[-1].transform(digits[0]))
    model = pickle.loads(pickle.dumps(model.set_callbacks()))
    assert model.set_params(warm_start=True).fit(*digits).n_iter_ == 5
    assert model.transform(digits[0]).shape == small(kind).fit_transform(*digits).shape


def test_an_interrupt_in_pretraining_keeps_the_finished_layers(digits):
    model = small(DBNClassifier).set_callbacks(interrupt_at(3))
    with pytest.raises(KeyboardInterrupt):
        model.fit(*digits)
    assert [rbm.n_iter_ for rbm in model.rbms_] == [2, 1]
    assert_allclose(model.coefs_[0], model.rbms_[0].components_.T)
    assert model.set_callbacks().set_params(warm_start=True).fit(*digits).n_iter_ == 3
