"""Refusing at once what cannot fit in memory."""

from itertools import pairwise
from typing import Any

import numpy as np

MOST_GIB = 64
_COPIES_OF_WEIGHTS, _COPIES_OF_CHAINS = 8, 4


def check_room(name: str, value: Any, n_cells: int) -> None:
    """Raise unless the `n_cells` single-precision numbers that a parameter asks for can fit."""
    gib = 4 * n_cells / 2**30
    try:
        if gib > MOST_GIB:
            raise MemoryError(f"the limit is {MOST_GIB} GiB")
        np.empty(n_cells, np.float32)  # asks the system without touching any memory
    except MemoryError as error:
        raise ValueError(f"{name}={value!r} needs {gib:,.0f} GiB, too much: {error}.") from None


def check_sizes(estimator: Any, n_inputs: int, couplings: bool) -> None:
    """Check the room for an estimator's weights and chains."""
    name = "n_components" if hasattr(estimator, "n_components") else "hidden_layer_sizes"
    sizes = [n_inputs, *np.ravel(value := getattr(estimator, name)).tolist()]
    n_weights = sum(below * above for below, above in pairwise(sizes))
    n_weights += couplings * sum(size**2 for size in sizes)
    check_room(name, value, _COPIES_OF_WEIGHTS * n_weights)
    for holder in estimator, getattr(estimator, "pretrainer", None):
        if not isinstance(n_chains := getattr(holder, "n_chains", "auto"), str):
            check_room("n_chains", n_chains, _COPIES_OF_CHAINS * int(n_chains) * sum(sizes))
