"""Inference block by block, so that working memory does not grow with the rows."""

from collections.abc import Callable

import numpy as np

from .._backend import Array, Backend

_LONG_JOB_BLOCKS = 24


def map_rows(
    xp: Backend,
    compute: Callable[[Backend, slice], Array],
    n_rows: int,
    width: int,
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
    mostly_products: bool = False,
) -> np.ndarray:
    """Gather the results for all rows, after `finish` on the host.

    Each block has a random stream of its own, so threads do not change the result.
    """
    blocks = xp.row_blocks(n_rows, width)
    if len(blocks) == 1:
        return finish(xp.to_numpy(compute(xp, blocks[0])))
    size = -(-n_rows // len(blocks))  # even blocks keep the threads equally busy
    blocks = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
    results: dict[str, np.ndarray] = {}

    def fill(block: slice) -> None:
        part = finish(xp.to_numpy(compute(xp.spawn(block.start), block)))
        if not results:  # the first block to finish shows the shape
            results.setdefault("whole", np.empty((n_rows, *part.shape[1:]), part.dtype))
        results["whole"][block] = part

    # BLAS's idle threads spin for a while after any product, and would starve ours in a short job.
    if mostly_products and len(blocks) < _LONG_JOB_BLOCKS:
        for block in blocks:
            fill(block)
    else:
        xp.map(fill, blocks)
    return results["whole"]
