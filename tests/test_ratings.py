"""Sparse ratings, whose absent cells are unknown."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array

from skdbn import RBMImputer


@pytest.fixture
def ratings():
    """Return all cells of a matrix of rank 3, and which of them are known."""
    rng = np.random.default_rng(0)
    truth = 10 + rng.normal(size=(600, 3)) @ rng.normal(size=(3, 80))
    return truth, rng.random(truth.shape) < 0.3


def imputer(**settings):
    return RBMImputer(32, missing_values=0, random_state=0, **settings)


def test_unknown_ratings_are_found_and_known_ones_stay(ratings):
    truth, known = ratings
    known[:, 0] = known[0] = False
    model = imputer().fit(sparse := csr_array(truth * known))
    filled = model.transform(sparse)
    assert_array_equal(filled[known], truth[known])
    assert np.mean((filled - truth)[~known] ** 2) < 0.3 * truth.var()
    assert truth[known].min() <= filled.min() and filled.max() <= truth[known].max()
    for same in truth * known, np.where(known, truth, np.nan):
        assert_allclose(pickle.loads(pickle.dumps(model)).transform(same[:9]), filled[:9], 1e-5)
    with pytest.raises(ValueError, match="can only transform"):
        model.sample(1)


def test_a_stream_of_ratings(ratings):
    (truth, known), model = ratings, imputer(add_indicator=True)
    sparse = csr_array(truth * known)
    for start in [*range(0, 600, 100)] * 10:
        model.partial_fit(sparse[start : start + 100])
    filled, marks = np.hsplit(model.transform(sparse), 2)
    assert np.mean((filled - truth)[~known] ** 2) < 0.5 * truth.var()
    assert_array_equal(marks, ~known)


def test_a_matrix_that_could_never_be_dense():
    sparse = random_array((400_000, 100_000), density=1e-6, format="csr", rng=0)
    model = RBMImputer(4, n_iter=1, weight_decay=0.01, missing_values=0).fit(sparse)
    assert model.transform(sparse[:3]).shape == (3, 100_000)
    with pytest.raises(ValueError, match="GiB"):
        model.transform(sparse)
