"""Any call returns finite values or raises a clear error, and leaves its input alone."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from skdbn import RBMImputer

from .helpers import ESTIMATORS, partial_fit, small

CHOICES = {
    "hidden_units": ["bernoulli", "rectified"],
    "batch_size": ["auto", 1, 7],
    "sampler": ["cd", "pcd", "pt"],
    "center": [True, False],
    "early_stopping": [False, True],
    "sample_posterior": [False, True],
    "keep_empty_features": [True],
}
METHODS = ["transform", "predict_proba", "free_energy", "pseudo_likelihood", "sample_hidden"]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    shape = draw(st.integers(6, 40)), draw(st.integers(1, 12))
    dtype = draw(st.sampled_from([bool, np.uint8, np.int64, np.float16, np.float32, np.float64]))
    X = (rng.random(shape) * draw(st.sampled_from([1, 0, 1e-30, 1e-3, 200]))).astype(dtype)
    if X.dtype.kind == "f":
        X[rng.random(shape) < draw(st.sampled_from([0, 0.2, 0.9, 1]))] = np.nan
    container = draw(st.sampled_from(["array", "sparse", "frame", "text"]))
    if container == "sparse" and dtype is not np.float16:
        return sparse.csr_array(X)
    if container == "text":
        return pd.DataFrame(X).add_prefix("x").assign(t=rng.choice(["a", "b", None], len(X)))
    return pd.DataFrame(X) if container == "frame" else X


def cells(X):
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else X)


@pytest.mark.slow
@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(kind=st.sampled_from(ESTIMATORS), X=tables(), chunk=st.integers(1, 9), data=st.data())
def test_any_small_table(kind, X, chunk, data):
    names = [name for name in CHOICES if name in kind().get_params()]
    model = small(kind, **{name: data.draw(st.sampled_from(CHOICES[name])) for name in names})
    y, original = np.arange(X.shape[0]) % 2, deepcopy(X)
    try:
        model.fit(X, y)
    except ValueError as error:
        assert "Column 't' must hold numbers" in str(error) and not hasattr(kind, "column_types")
        return
    partial_fit(model, X[:chunk], y[:chunk], classes=[0, 1])
    results = [getattr(model, name)(X) for name in METHODS if hasattr(model, name)]
    if hasattr(model, "sample"):
        results.append(model.sample(given=X[:2], n_steps=2))
    if hasattr(model, "score_samples") and kind is not RBMImputer:
        results.append(model.score_samples(X))
    for result in map(cells, results):
        assert result.notna().all(axis=None) and not result.isin([np.inf, -np.inf]).any(axis=None)
    assert cells(X).equals(cells(original))
