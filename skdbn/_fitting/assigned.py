"""A model made of weights that the user has assigned, with no training rows behind them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._backend import get_backend
from .._core.inference.anchors import N_ROWS, Anchors
from .._core.model.parameters import Parameters
from .._data.codec import Codec, Visible
from .._data.columns import Columns
from .._data.dataset import Dataset
from .._models.machine import MachineModel

_GIBBS_STEPS = 30


def assigned_rbm(
    components: ArrayLike,
    visible_bias: ArrayLike | None,
    hidden_bias: ArrayLike,
    hidden_units: str,
    input_range: Sequence[float] | None,
    seed: int,
) -> MachineModel:
    """Return a Bernoulli RBM, whose own samples stand in for its training rows."""
    weights = check_array(components, dtype=[np.float64, np.float32], input_name="components_").T
    visible_bias = np.zeros(len(weights)) if visible_bias is None else visible_bias
    biases = [np.asarray(bias, weights.dtype) for bias in (visible_bias, hidden_bias)]
    for name, bias, size in zip(("visible", "hidden"), biases, weights.shape, strict=True):
        if bias.shape != (size,):
            raise ValueError(
                f"intercept_{name}_ has the shape {bias.shape}, but components_ of the shape "
                f"{weights.T.shape} need ({size},)."
            )
    ends = np.array(input_range or (0, 1), weights.dtype)[:, None].repeat(len(weights), axis=1)
    visible = Visible("bernoulli", input_range=input_range)
    codec = replace(
        Codec.learn(Columns(len(weights)), Dataset.of(ends), visible, False), n_rows=N_ROWS
    )
    model = MachineModel(codec, [hidden_units], Parameters([weights], biases), Anchors(0, []), seed)
    machine = model.machine(get_backend("cpu", np.float32, (seed,)))
    states = machine.new_states(N_ROWS // 4)
    states[0] += machine.xp.uniform(*states[0].shape) < machine.xp.uniform(len(states[0]), 1)
    machine.sweep(states, [1, 0] * _GIBBS_STEPS)
    return replace(
        model, anchors=Anchors(len(states[0]), [states[0].mean(axis=0, dtype=float)], states[1])
    )
