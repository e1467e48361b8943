"""What the mathematics may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

type Array = Any  # an ndarray or a Tensor, whichever the backend makes
type Seed = tuple[int, ...]
#: Calls a function on each of some jobs, and returns the results.
type Map = Callable[[Callable[[Any], Any], Iterable], list]


def in_turn[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Do one job after another."""
    return [work(job) for job in jobs]


class Backend(ABC):
    """Arrays of one precision on one device, and a stream of random numbers.

    Operators and the functions that NumPy and PyTorch spell alike are used as they
    are, the latter through `lib` and `special`. The methods cover the operations that
    the two spell differently or that a device can fuse.
    """

    lib: Any
    special: Any
    #: Cells in a block of rows that is worth one round of operations.
    block_cells: int
    #: Whether `asarray` leaves a sparse matrix sparse.
    keeps_sparse: bool
    #: Whether `side_by_side` uses threads.
    has_threads = False

    def __init__(self, dtype: DTypeLike, seed: Seed) -> None:
        self.dtype: Any = np.dtype(dtype)
        self.seed = seed

    def seeded(self, *seed: int) -> Self:
        """Return this backend at the start of another random stream."""
        child = copy(self)
        child.seed = seed
        vars(child).pop("_generator", None)
        return child

    def spawn(self, *key: int) -> Self:
        """Return this backend with an independent random stream, named by `key`."""
        return self.seeded(*self.seed, len(key), *key)

    def row_blocks(self, n_rows: int, width: int) -> list[slice]:
        """Cut `n_rows` rows of `width` cells into blocks."""
        size = max(32, self.block_cells // width)
        return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]

    @abstractmethod
    def asarray(self, values: Any) -> Array:
        """Bring host values to the device. The result may share their memory."""

    def holds(self, values: Any) -> bool:
        """Tell whether host values are already as `asarray` makes them, row after row."""
        return False

    @abstractmethod
    def indices(self, values: np.ndarray) -> Array:
        """Bring row numbers to the device."""

    @abstractmethod
    def arange(self, stop: int) -> Array:
        """Count from zero on the device."""

    @abstractmethod
    def to_numpy(self, x: Array) -> np.ndarray:
        """Bring an array to the host. The result may share its memory."""

    @abstractmethod
    def zeros(self, *shape: int) -> Array:
        """Make an array of zeros."""

    @abstractmethod
    def empty(self, *shape: int) -> Array:
        """Make an array that is about to be overwritten."""

    @abstractmethod
    def copy(self, x: Array) -> Array:
        """Copy an array; a sparse one becomes dense."""

    @abstractmethod
    def assign(self, out: Array, x: Array) -> None:
        """Write `x`, which may be sparse, into `out`."""

    @abstractmethod
    def windows(self, x: Array, shape: tuple[int, int], steps: tuple[int, int]) -> Array:
        """View each matrix of a stack as a grid of windows that lie `steps` apart."""

    @abstractmethod
    def cache_cells(self) -> int:
        """Return how many cells of data may be kept on the device."""

    @abstractmethod
    def affine(self, x: Array, weights: Array, bias: Array, out: Array = None) -> Array:
        """Return ``x @ weights + bias``; `x` may be sparse."""

    @abstractmethod
    def product(self, a: Array, b: Array, out: Array) -> None:
        """Write ``a @ b`` into `out`; `a` may be sparse."""

    @abstractmethod
    def add_product(self, out: Array, a: Array, b: Array) -> None:
        """Add ``a.T @ b`` to `out`."""

    @abstractmethod
    def add_vector_product(self, out: Array, matrix: Array, vector: Array, sign: int) -> None:
        """Add ``matrix @ vector`` to `out`, or subtract it if `sign` is -1."""

    @abstractmethod
    def decay_add(self, out: Array, decay: float, x: Array) -> None:
        """Replace `out` by ``decay * out + x``."""

    @abstractmethod
    def sigmoid(self, x: Array) -> None:
        """Apply the logistic function in place."""

    @abstractmethod
    def softplus(self, x: Array, slope: Array = None) -> Array:
        """Return ``log(1 + exp(x))``, and write its derivative into `slope`."""

    def softplus_sums(self, x: Array, shifts: Array, slope: Array = None) -> Array:
        """Sum `softplus` over each row of `x` plus each row of `shifts`.

        The sums for one row of `x` may all be off by one constant.
        """
        return self.softplus(x[:, None, :] + shifts, slope).sum(axis=2)

    @abstractmethod
    def uniform(self, *shape: int) -> Array:
        """Draw from the uniform distribution on [0, 1)."""

    @abstractmethod
    def normal(self, *shape: int) -> Array:
        """Draw from the standard normal distribution."""

    @abstractmethod
    def bernoulli(self, logits: Array, out: Array) -> None:
        """Draw zeros and ones with the given log-odds; `out` may be `logits`."""

    @abstractmethod
    def binomial(self, n_trials: Array, chances: Array) -> Array:
        """Draw counts of successes, for each column's number of trials."""

    @abstractmethod
    def dropout_mask(self, drop: float, *shape: int) -> Array:
        """Draw 0 with probability `drop`, and otherwise ``1 / (1 - drop)``."""

    @abstractmethod
    def training(self) -> AbstractContextManager[None]:
        """Allow the shortcuts whose error vanishes in the noise of a minibatch."""

    @abstractmethod
    def replayable(self, step: Callable[..., None]) -> Callable[..., None]:
        """Prepare a function for many calls.

        It must take arrays only, leave its results in arrays that outlive it, and do
        the same operations whenever its arguments have the same shapes.
        """

    def in_any_order(self, *parts: Callable[[], None]) -> None:
        """Do parts of a step that neither read nor write each other's results."""
        for part in parts:
            part()

    def side_by_side(self, n_jobs: int) -> AbstractContextManager[Map]:
        """Return a `map` for many calls, each with `n_jobs` jobs."""
        return nullcontext(in_turn)

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """Do independent jobs, side by side where that is faster."""
        with self.side_by_side(len(jobs)) as run:
            return run(work, jobs)
