"""Methods that answer a Dask array with a lazy one."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, cast

import numpy as np

from .._data.chunks import delayed, is_dask_matrix


def lazy_for_dask[Method: Callable](method: Method) -> Method:
    """Let a method that has one result for each row run on each chunk, where that lies."""

    @wraps(method)
    def answer(self: Any, X: Any) -> Any:
        if not is_dask_matrix(X):
            return method(self, X)
        meta = method(self, np.zeros((1, X.shape[1]), X.dtype))[:0]  # errors show at once
        rows = X.rechunk({1: -1})
        return rows.map_blocks(
            _on_chunk,
            delayed(copy(self)),  # a later fit does not change this result
            method.__name__,
            meta.shape,
            meta.dtype,
            chunks=(rows.chunks[0], *meta.shape[1:]),
            drop_axis=1,
            new_axis=[*range(1, meta.ndim)],
            meta=meta,
        )

    return cast(Method, answer)


def _on_chunk(chunk: Any, model: Any, name: str, empty: tuple, dtype: np.dtype) -> np.ndarray:
    return np.asarray(getattr(model, name)(chunk) if chunk.shape[0] else np.empty(empty), dtype)
