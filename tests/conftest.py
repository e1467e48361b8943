"""Fixtures: the devices, and small data."""

from importlib import import_module
from importlib.util import find_spec

import pytest
from sklearn.datasets import load_digits, load_wine
from threadpoolctl import threadpool_limits

torch = find_spec("torch") and import_module("torch")
TORCH_DEVICES = [
    pytest.param("torch:cpu", marks=pytest.mark.skipif(not torch, reason="needs PyTorch")),
    pytest.param(
        "cuda",
        marks=pytest.mark.skipif(not (torch and torch.cuda.is_available()), reason="needs a GPU"),
    ),
]


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests are small, and run side by side."""
    if torch:
        torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def tensors_as_on_a_gpu(monkeypatch):
    """NumPy reads a tensor on the CPU without complaint, but not one on a GPU."""
    if torch:
        monkeypatch.setattr(torch.Tensor, "__array__", lambda *_: pytest.fail("NumPy got a tensor"))


@pytest.fixture(params=["cpu", *TORCH_DEVICES])
def device(request):
    return request.param


@pytest.fixture(params=TORCH_DEVICES)
def torch_device(request):
    return request.param


@pytest.fixture
def digits():
    X, y = load_digits(return_X_y=True)
    return X[:300], y[:300]


@pytest.fixture
def wine():
    return load_wine(return_X_y=True)
