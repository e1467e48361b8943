"""NumPy's BLAS: its threads, and matrix products in the pieces that it does fastest."""

from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_CACHED_CELLS = 2**21
# BLAS repacks a matrix for each product and shares it among cores, which costs more than
# multiplying it by a few rows. With AVX-512, OpenBLAS does neither to a panel of this size.
_PANEL_ROWS, _PANEL_TERMS, _PANEL_RESULTS = 24, 10**6, 1200
_WITH_AVX512 = {"SkylakeX", "Cooperlake", "SapphireRapids"}


@cache
def libraries() -> ThreadpoolController:
    """Return the BLAS libraries that are loaded."""
    return ThreadpoolController().select(user_api="blas")


@cache
def _has_panel_kernels() -> bool:
    return any(library.get("architecture") in _WITH_AVX512 for library in libraries().info())


def prefers_panels(n_rows: int, matrix: np.ndarray) -> bool:
    """Tell whether this many rows meet `matrix` fastest in panels, on one core."""
    worth_cutting = 4 * n_rows * matrix.size > _PANEL_TERMS and matrix.size <= _CACHED_CELLS
    return worth_cutting and 1 < n_rows <= _PANEL_ROWS and _has_panel_kernels()


def is_column_major(x: np.ndarray) -> bool:
    """Tell whether the cells of a matrix's column lie closer together than those of a row."""
    return x.ndim == 2 and x.strides[0] < x.strides[1]


def product(a: np.ndarray, b: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Return ``a @ b`` for a matrix `a`."""
    if len(b) == 1 and out is None:  # matmul keeps outer products from BLAS, at five times the cost
        return np.dot(a, b)
    if b.ndim == 1 or not prefers_panels(len(a), b):
        return np.matmul(a, b, out=out)
    if out is None:
        out = np.empty((len(a), b.shape[1]), b.dtype)
    if is_column_major(b):
        size = max(min(_PANEL_TERMS // a.size, _PANEL_RESULTS // len(a)) // 4 * 4, 4)
        for start in range(0, b.shape[1], size):
            np.matmul(a, b[:, start : start + size], out=out[:, start : start + size])
    else:
        size = max(_PANEL_TERMS // out.size, 16)
        np.matmul(a[:, :size], b[:size], out=out)
        for start in range(size, len(b), size):
            out += a[:, start : start + size] @ b[start : start + size]
    return out


def add_product(out: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Add ``a.T @ b`` to `out`; a large one in parts that stay in cache."""
    if is_column_major(out):
        out, a, b = out.T, b, a
    if prefers_panels(len(b), out):
        size = max(_PANEL_TERMS // b.size, 1)
    elif out.size > _CACHED_CELLS:
        size = max(_CACHED_CELLS // out.shape[1], 1)
    else:
        out += product(a.T, b)
        return
    for start in range(0, len(out), size):
        part = out[start : start + size]
        part += product(a[:, start : start + size].T, b)
