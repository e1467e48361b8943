"""The CPU backend. It uses NumPy's BLAS alone: SciPy's has a rival thread pool."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special
from scipy.sparse import issparse

from . import blas, threads
from .base import Array, Backend, Map

_POOL_SIZE = 2**20


@cache
def _logistic_pool() -> np.ndarray:
    """Return evenly spaced quantiles of the logistic distribution, shuffled."""
    ranks = np.random.default_rng(0).permutation(_POOL_SIZE).astype(np.float32) + 0.5
    pool = np.log(ranks / (_POOL_SIZE - ranks))
    return np.concatenate([pool, pool])  # so that a window can start anywhere


class NumpyBackend(Backend):
    """NumPy arrays in main memory."""

    lib = np
    special = special
    block_cells = 2**19
    keeps_sparse = has_threads = True
    _recycles_noise = False

    @cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self.seed))

    def asarray(self, values: Any) -> Array:
        if issparse(values):
            return values.astype(self.dtype, copy=False)
        return np.asarray(values, self.dtype)

    def holds(self, values: Any) -> bool:
        return (
            type(values) is np.ndarray and values.dtype == self.dtype and values.flags.c_contiguous
        )

    def indices(self, values: np.ndarray) -> Array:
        return values

    def arange(self, stop: int) -> Array:
        return np.arange(stop)

    def to_numpy(self, x: Array) -> np.ndarray:
        return x

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape, self.dtype)

    def empty(self, *shape: int) -> Array:
        return np.empty(shape, self.dtype)

    def copy(self, x: Array) -> Array:
        return x.toarray() if issparse(x) else x.copy()

    def assign(self, out: Array, x: Array) -> None:
        out[...] = x if isinstance(x, np.ndarray) else x.toarray()

    def windows(self, x: Array, shape: tuple[int, int], steps: tuple[int, int]) -> Array:
        return sliding_window_view(x, shape, (1, 2))[:, :: steps[0], :: steps[1]]

    def cache_cells(self) -> int:
        return 48_000_000

    def affine(self, x: Array, weights: Array, bias: Array, out: Array = None) -> Array:
        if not isinstance(x, np.ndarray):
            return np.add(x @ weights, bias, out=out)
        out = blas.product(x, weights, out)
        out += bias
        return out

    def product(self, a: Array, b: Array, out: Array) -> None:
        if isinstance(a, np.ndarray):
            blas.product(a, b, out)
        else:
            out[...] = a @ b

    def add_product(self, out: Array, a: Array, b: Array) -> None:
        blas.add_product(out, a, b)

    def add_vector_product(self, out: Array, matrix: Array, vector: Array, sign: int) -> None:
        (np.add if sign > 0 else np.subtract)(out, matrix.dot(vector), out=out)

    def decay_add(self, out: Array, decay: float, x: Array) -> None:
        out *= decay
        out += x

    @np.errstate(over="ignore")
    def sigmoid(self, x: Array) -> None:
        np.negative(x, out=x)
        np.exp(x, out=x)
        x += 1
        np.divide(1, x, out=x)

    def softplus(self, x: Array, slope: Array = None) -> Array:
        # Past 40 the function is x itself. NumPy vectorizes log, but not log1p.
        odds = x.clip(-40, 40, out=slope)
        np.exp(odds, out=odds)
        total = odds + 1
        if slope is not None:
            slope /= total
        return np.maximum(np.log(total, out=total), x, out=total)

    def softplus_sums(self, x: Array, shifts: Array, slope: Array = None) -> Array:
        if abs(shifts).max() > 20:
            return super().softplus_sums(x, shifts, slope)
        # 1 + exp(x + shift) is 1 + exp(x) times a ratio between 1 and exp(shift). That takes
        # no exponential for each pair, and one logarithm serves a product of four.
        against, factors = np.exp(-x.clip(-40, 40))[:, None, :], np.exp(shifts)
        ratios = against + factors
        if slope is not None:
            np.divide(factors, ratios, out=slope)
        ratios *= 1 / (1 + against)
        rest = x.shape[1] % 4
        products = ratios[..., rest:].reshape(*ratios.shape[:2], 4, -1).prod(axis=2)
        return np.log(products, out=products).sum(axis=2) + np.log(ratios[..., :rest]).sum(axis=2)

    def uniform(self, *shape: int) -> Array:
        return self._generator.random(shape, self.dtype)

    def normal(self, *shape: int) -> Array:
        return self._generator.standard_normal(shape, self.dtype)

    def _random_words(self, shape: tuple[int, ...]) -> np.ndarray:
        """Draw 16-bit integers, which cost a fifth as much as floats."""
        size = math.prod(shape)
        bits = self._generator.bit_generator.random_raw(size // 4 + 1)
        return bits.view(np.uint16)[:size].reshape(shape)

    def _logistic(self, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape)
        if self._recycles_noise and size <= _POOL_SIZE:
            start = self._generator.bit_generator.random_raw() % _POOL_SIZE
            return _logistic_pool()[start : start + size].reshape(shape)
        # One shared fraction fills in the bits that the words lack.
        fraction = self._generator.uniform(2**-8, 1 - 2**-8)
        odds = self._random_words(shape).astype(np.float32)
        odds += fraction
        odds /= 2**16 - odds
        return np.log(odds, out=odds)

    def bernoulli(self, logits: Array, out: Array) -> None:
        if logits.size > _POOL_SIZE and len(logits) > 1:
            middle = len(logits) // 2
            self.bernoulli(logits[:middle], out[:middle])
            self.bernoulli(logits[middle:], out[middle:])
        else:
            np.greater(logits, self._logistic(logits.shape), out=out)

    def binomial(self, n_trials: Array, chances: Array) -> Array:
        chances = np.nan_to_num(chances)  # a diverged fit has its own error
        return self._generator.binomial(n_trials.astype(np.int64), chances).astype(self.dtype)

    def dropout_mask(self, drop: float, *shape: int) -> Array:
        mask = (self._random_words(shape) >= int(drop * 2**16)).astype(self.dtype)
        mask *= 1 / (1 - drop)
        return mask

    @contextmanager
    def training(self) -> Iterator[None]:
        self._recycles_noise = True
        try:
            yield
        finally:
            self._recycles_noise = False

    def replayable(self, step: Callable[..., None]) -> Callable[..., None]:
        def unless_abandoned(*arguments: Array) -> None:
            threads.raise_if_abandoned()
            step(*arguments)

        return unless_abandoned

    def side_by_side(self, n_jobs: int) -> AbstractContextManager[Map]:
        return threads.side_by_side(n_jobs)
