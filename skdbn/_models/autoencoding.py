"""What a net that restores its input can do beside encoding."""

from typing import Any

import numpy as np

from .._backend import Array, Backend
from .._data.dataset import dense, has_gaps
from .machine import backend_for
from .net import NetModel


def decoded(model: NetModel, features: np.ndarray, height: int, device: str) -> Any:
    """Pass the outputs of the hidden layer of the given height on to the units of the data."""
    network = model.network(xp := backend_for(features, device))

    def decode(xp: Backend, rows: slice) -> Array:
        outputs = xp.asarray(features[rows])
        for layer in range(height, len(network.units)):
            outputs = network.output(layer, outputs)
        return outputs

    return model.codec.map_to_rows(xp, len(features), decode, model.width)


def squared_error(model: NetModel, rows: Any, device: str) -> float:
    """Return the mean over the rows of their known cells' squared reconstruction errors."""
    codec, network = model.codec, model.network(xp := backend_for(rows, device))

    def total_error(block: slice) -> float:
        inputs = xp.asarray(states := dense(codec.scaling.apply(rows[block])))
        inputs = model.complete(xp, inputs) if has_gaps(rows[block]) else inputs
        outputs = xp.to_numpy(network.last_output(inputs))
        if codec.kind == "mixed":
            return float(np.nansum(np.square(outputs - states, dtype=float)))
        errors = codec.scaling.undo(outputs, xp.dtype) - dense(rows[block])
        return float(np.nansum(np.square(errors, dtype=float)))

    blocks = xp.row_blocks(rows.shape[0], max(codec.n_units, model.width))
    return sum(xp.map(total_error, blocks)) / rows.shape[0]
