"""Fixtures: the devices, and small data."""

import pytest
import torch
from sklearn.datasets import load_digits, load_wine
from threadpoolctl import threadpool_limits

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests are small, and run side by side."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(params=["cpu", "torch:cpu", pytest.param("cuda", marks=NO_GPU)])
def device(request):
    return request.param


@pytest.fixture(params=["torch:cpu", pytest.param("cuda", marks=NO_GPU)])
def torch_device(request):
    return request.param


@pytest.fixture
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:300], y[:300]


@pytest.fixture
def wine():
    return load_wine(return_X_y=True)
