"""Arrays, random numbers and the few hot operations, for each device."""

import re
from importlib.util import find_spec

import numpy as np
from numpy.typing import DTypeLike

from .base import Array, Backend, Seed
from .numpy_backend import NumpyBackend

__all__ = ["Array", "Backend", "Seed", "get_backend", "is_device"]


def is_device(name: object) -> bool:
    """Tell whether `name` is spelled like a device."""
    return isinstance(name, str) and bool(re.fullmatch(r"(torch:)?cpu|cuda(:\d+)?", name))


def get_backend(device: str, dtype: DTypeLike = np.float32, seed: Seed = (0,)) -> Backend:
    """Return the backend that computes on `device`, with its own random stream."""
    if device == "cpu":
        return NumpyBackend(dtype, seed)
    if not is_device(device):
        raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N' or 'torch:cpu', got {device!r}.")
    if find_spec("torch") is None:
        raise ImportError(
            f"device={device!r} needs PyTorch. Install skdbn with its 'torch' extra, "
            "or call set_params(device='cpu')."
        )
    from .torch_backend import TorchBackend

    return TorchBackend(dtype, seed, device.removeprefix("torch:"))
