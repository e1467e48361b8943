"""Products in pieces equal whole ones, for every layout and on any processor."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from skdbn._backend import blas, get_backend

SHAPES = [(1, 900, 700), (10, 785, 257), (24, 3, 50_000), (20, 60_000, 3), (30, 1500, 1501)]


@pytest.fixture(autouse=True, params=[False, True], ids=["whole", "panels"])
def kernels(request, monkeypatch):
    monkeypatch.setattr(blas, "_has_panel_kernels", lambda: request.param)


def matrices(shapes, orders):
    rng = np.random.default_rng(0)
    return [np.asarray(rng.random(s), order=o) for s, o in zip(shapes, orders, strict=True)]


@pytest.mark.parametrize(("n_rows", "n_in", "n_out"), SHAPES)
def test_products_in_pieces_equal_whole_ones(n_rows, n_in, n_out):
    for orders in itertools.product("CF", repeat=3):
        x, weights, y = matrices([(n_rows, n_in), (n_in, n_out), (n_rows, n_out)], orders)
        expected = weights + x.T @ y
        blas.add_product(weights, x, y)
        assert abs(weights - expected).max() < 1e-12
        assert_allclose(blas.product(x, weights), x @ weights)
        blas.product(x, weights, y)
        assert_allclose(y, x @ weights)


@pytest.mark.parametrize("orders", ["CF", "FC", "FF"])
def test_draws_land_in_their_own_cells_in_any_layout(orders):
    logits, drawn = matrices([(70, 90)] * 2, orders)
    logits[...] = np.where(logits > 0.5, 50, -50)
    get_backend("cpu", float).bernoulli(logits, drawn)
    assert_allclose(drawn, expit(logits), atol=1e-9)
