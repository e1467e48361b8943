"""The PyTorch backend, which replays steps as graphs on CUDA."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import DTypeLike
from scipy.sparse import issparse

from .base import Array, Backend, Seed
from .cuda_graph import GraphReplay, record_branches
from .numpy_backend import NumpyBackend

_DRAWS_AHEAD, _CELLS_AHEAD = 14, 2**22


class _TF32Flag:
    """PyTorch's flag is global, so the first of its users sets it and the last one restores it."""

    def __init__(self) -> None:
        self._lock, self._n_users, self._found = threading.Lock(), 0, ""

    @contextmanager
    def allowed(self) -> Iterator[None]:
        matmul = torch.backends.cuda.matmul
        with self._lock:
            if not self._n_users:
                self._found, matmul.fp32_precision = matmul.fp32_precision, "tf32"
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    matmul.fp32_precision = self._found


_TF32 = _TF32Flag()


class TorchBackend(Backend):
    """Tensors on one PyTorch device."""

    lib = torch
    special = torch.special
    keeps_sparse = False
    _spare_noise: Array = ()

    def __init__(self, dtype: DTypeLike, seed: Seed, device: str) -> None:
        super().__init__(dtype, seed)
        self.device = torch.device(device)
        self.on_gpu = self.device.type == "cuda"
        if self.on_gpu and (self.device.index or 0) >= torch.cuda.device_count():
            raise RuntimeError(
                f"device={device!r} is not available: PyTorch {torch.__version__} sees "
                f"{torch.cuda.device_count()} CUDA device(s). Check the driver and that "
                "this is a CUDA build, or call set_params(device='cpu')."
            )
        if self.on_gpu and self.device.index is None:
            self.device = torch.device("cuda", torch.cuda.current_device())
        self.block_cells = 2**24 if self.on_gpu else 2**19
        self._like: dict[str, Any] = {
            "dtype": getattr(torch, self.dtype.name),
            "device": self.device,
        }

    @cached_property
    def _generator(self) -> torch.Generator:
        seed = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0]
        return torch.Generator(self.device).manual_seed(int(seed))

    def seeded(self, *seed: int) -> Self:
        child = super().seeded(*seed)
        child._spare_noise = ()
        return child

    def _upload(self, values: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
        # From pinned memory the copy joins the queue instead of waiting for it.
        staged = torch.empty(values.shape, dtype=dtype, device="cpu", pin_memory=self.on_gpu)
        target, host = staged.numpy(), NumpyBackend(self.dtype, self.seed)
        blocks = host.row_blocks(len(values), 1 + values[:1].size // 4)
        host.map(lambda rows: np.copyto(target[rows], values[rows], "unsafe"), blocks)
        return staged.to(self.device, non_blocking=True)

    def asarray(self, values: Any) -> Array:
        dense = values.toarray() if issparse(values) else np.asarray(values)
        return self._upload(dense, self._like["dtype"])

    def indices(self, values: np.ndarray) -> Array:
        return self._upload(values, torch.int64)

    def arange(self, stop: int) -> Array:
        return torch.arange(stop, device=self.device)

    def to_numpy(self, x: Array) -> np.ndarray:
        return x.cpu().numpy()

    def zeros(self, *shape: int) -> Array:
        return torch.zeros(shape, **self._like)

    def empty(self, *shape: int) -> Array:
        return torch.empty(shape, **self._like)

    def copy(self, x: Array) -> Array:
        return x.clone(memory_format=torch.contiguous_format)

    def assign(self, out: Array, x: Array) -> None:
        out.copy_(x)

    def windows(self, x: Array, shape: tuple[int, int], steps: tuple[int, int]) -> Array:
        return x.unfold(1, shape[0], steps[0]).unfold(2, shape[1], steps[1])

    def cache_cells(self) -> int:
        if not self.on_gpu:
            return 48_000_000
        free, _ = torch.cuda.mem_get_info(self.device)
        return free // 3 // self.dtype.itemsize

    def affine(self, x: Array, weights: Array, bias: Array, out: Array = None) -> Array:
        return torch.addmm(bias, x, weights, out=out)

    def product(self, a: Array, b: Array, out: Array) -> None:
        (torch.mv if b.ndim == 1 else torch.mm)(a, b, out=out)

    def add_product(self, out: Array, a: Array, b: Array) -> None:
        out.addmm_(a.T, b)

    def add_vector_product(self, out: Array, matrix: Array, vector: Array, sign: int) -> None:
        out.addmv_(matrix, vector, alpha=sign)

    def decay_add(self, out: Array, decay: float, x: Array) -> None:
        torch.add(x, out, alpha=decay, out=out)

    def sigmoid(self, x: Array) -> None:
        x.sigmoid_()

    def softplus(self, x: Array, slope: Array = None) -> Array:
        result = torch.nn.functional.softplus(x, threshold=40)
        if slope is not None:
            torch.sigmoid(x, out=slope)
        return result

    def uniform(self, *shape: int) -> Array:
        return torch.rand(shape, generator=self._generator, **self._like)

    def normal(self, *shape: int) -> Array:
        return torch.randn(shape, generator=self._generator, **self._like)

    def bernoulli(self, logits: Array, out: Array) -> None:
        # Noise is drawn ahead for several calls, so that each of them is one kernel.
        size = logits.numel()
        if len(self._spare_noise) < size:
            ahead = max(size, min(_DRAWS_AHEAD * size, _CELLS_AHEAD))
            self._spare_noise = self.uniform(ahead).logit_(eps=1e-8)
        noise, self._spare_noise = self._spare_noise[:size], self._spare_noise[size:]
        torch.gt(logits, noise.view(logits.shape), out=out)

    def binomial(self, n_trials: Array, chances: Array) -> Array:
        return torch.binomial(n_trials.expand_as(chances), chances, generator=self._generator)

    def dropout_mask(self, drop: float, *shape: int) -> Array:
        mask = torch.empty(shape, **self._like)
        return mask.bernoulli_(1 - drop, generator=self._generator).div_(1 - drop)

    def training(self) -> AbstractContextManager[None]:
        return _TF32.allowed() if self.on_gpu else nullcontext()

    def replayable(self, step: Callable[..., None]) -> Callable[..., None]:
        def self_contained(*arguments: Array) -> None:
            self._spare_noise = ()  # a graph has to draw all the noise that it uses
            step(*arguments)
            self._spare_noise = ()

        return GraphReplay(self_contained, self._generator) if self.on_gpu else self_contained

    def in_any_order(self, *parts: Callable[[], None]) -> None:
        if self.on_gpu and torch.cuda.is_current_stream_capturing():
            record_branches(self.device, parts)
        else:
            super().in_any_order(*parts)
