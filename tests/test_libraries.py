"""Agreement with scikit-learn, pandas and PyTorch where they have their own ways."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_array_equal

from skdbn import BernoulliRBM, DBNClassifier, MixedRBM, RBMImputer

from .helpers import hide, small
from .test_contract import Recorder


def test_fitting_needs_no_callbacks_in_scikit_learn():
    program = """
import sys, sklearn.callback, sklearn.linear_model
del sklearn.callback.CallbackSupportMixin
from skdbn import BernoulliRBM
assert BernoulliRBM(2, n_iter=3).fit([[0, 1], [1, 0]], sample_weight=[1, 2]).n_iter_ == 3
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("routing", [False, True])
def test_callbacks_get_sample_weights(routing, digits):
    seen, weights = [], np.arange(300)

    class Weigher(Recorder):
        def on_fit_task_end(self, estimator, context, *, sample_weight=None):
            seen.append(sample_weight)

        def _accept_sample_weight(self, hook_name):  # how a callback asks without routing
            return hook_name == "on_fit_task_end"

    with sklearn.config_context(enable_metadata_routing=routing):
        callback = Weigher()
        if routing:
            callback.set_on_fit_task_end_request(sample_weight=True)
        small(BernoulliRBM).set_callbacks(callback).fit(digits[0], sample_weight=weights)
    assert_array_equal(seen, [weights] * 4)


def test_class_weights_of_labels_that_are_digits(wine):
    X, y = wine[0], np.minimum(wine[1], 1)
    as_text = small(DBNClassifier, class_weight={"0": 1, "1": 5}).fit(X, y.astype(str))
    as_numbers = small(DBNClassifier, class_weight={0: 1, 1: 5}).fit(X, y)
    assert_array_equal(as_text.predict_proba(X), as_numbers.predict_proba(X))


def test_features_are_no_metadata():
    assert not hasattr(BernoulliRBM(), "set_inverse_transform_request")


def test_arrow_columns_of_pandas():
    prices = pa.array([Decimal(n) / 4 for n in range(60)], pa.decimal128(6, 2))
    table = pa.table({"kind": pa.array(["a", "b"] * 30).dictionary_encode(), "price": prices})
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    filled = small(RBMImputer).set_output(transform="pandas").fit_transform(hide(frame))
    for rows in filled, small(MixedRBM).fit(frame).sample(40, n_steps=5):
        assert set(rows["kind"]) == {"a", "b"} and rows["price"].between(0, 30).all()


def test_overlapping_fits_leave_pytorchs_precision_as_found():
    matmul = pytest.importorskip("torch").backends.cuda.matmul
    from skdbn._backend.torch_backend import _TF32

    found, first, second = matmul.fp32_precision, _TF32.allowed(), _TF32.allowed()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert matmul.fp32_precision == "tf32"
    assert matmul.fp32_precision == found
