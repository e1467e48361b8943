"""A fitted undirected model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.inference.anchors import Anchors
from .._core.inference.mean_field import MeanField, known_cells
from .._core.model.machine import Machine, States
from .._core.model.parameters import Parameters
from .._core.model.units import UNITS, Units
from .._data.codec import Codec, Compute
from .._data.dataset import precision
from .._data.scaling import Scaling
from .log_z import KnownLogZ
from .training import History, Training


def backend_for(X: Any, device: str, seed: int = 0) -> Backend:
    """Return a backend with the precision of `X`."""
    return get_backend(device, precision(X), (seed,))


@dataclass(frozen=True)
class MachineModel:
    """A machine whose first layer the data fills. Its `parameters` are on the host.

    The `codec` gives *training rows*. Where Gaussian units have deviations of their own, those
    divide the training rows into the first layer's *states*.
    """

    codec: Codec
    #: The names of the units of all layers above the first.
    upper_units: list[str]
    parameters: Parameters
    anchors: Anchors
    seed: int
    #: The steps that infer the hidden layers; 0 where one pass is exact.
    n_mean_field_steps: int = 0
    training: Training = field(default_factory=Training)
    log_z: KnownLogZ = field(default_factory=KnownLogZ)
    #: The share of the real units' correlations that training leaves out.
    shrinkage: float = 0.0

    @property
    def units(self) -> list[Units]:
        """The units of each layer."""
        return [self.codec.units, *(UNITS[name] for name in self.upper_units)]

    @property
    def sizes(self) -> list[int]:
        """The size of each hidden layer."""
        return [len(bias) for bias in self.parameters.biases[1:]]

    @property
    def deviations(self) -> np.ndarray:
        """For each visible unit, what divides a training row into its state."""
        log_scales = self.parameters.log_scales
        return np.exp(log_scales[0]) if log_scales else np.ones(self.codec.n_units)

    @cached_property
    def state_codec(self) -> Codec:
        """The codec between the user's rows and the states."""
        return self.codec.divided_by(self.deviations) if self.parameters.log_scales else self.codec

    def machine(self, xp: Backend) -> Machine:
        """Return the machine, on a device."""
        return Machine(xp, self.units, self.parameters.map(xp.asarray))

    def _row_scaling(self, first: bool) -> Scaling | None:
        if not self.parameters.log_scales:  # then an upper layer's inputs are its states
            return None
        return Scaling(np.zeros(1), self.deviations) if first else self.state_codec.scaling

    def upward(self, xp: Backend, first: bool = True) -> Machine:
        """Return the machine for passes up: from training rows, or from an RBM's features."""
        weights, biases = list(self.parameters.weights), list(self.parameters.biases)
        if scaling := self._row_scaling(first):
            weights[0] = weights[0] / scaling.divisors[:, None]
            biases[1] = biases[1] - (scaling.shift * weights[0].T).sum(axis=1)
        return Machine(xp, self.units, Parameters(weights, biases).map(xp.asarray))

    def downward(self, xp: Backend, first: bool = True) -> Machine:
        """Return the machine for passes down, to the inputs of `upward`."""
        weights, biases = list(self.parameters.weights), list(self.parameters.biases)
        if scaling := self._row_scaling(first):
            weights[0] = weights[0] * scaling.scale[:, None]
            biases[0] = biases[0] * scaling.scale + scaling.shift
        return Machine(xp, self.units, Parameters(weights, biases).map(xp.asarray))

    def mean_field(self, machine: Machine, gaps: bool = False) -> MeanField:
        """Return the inference for complete rows, or the longer one for rows with `gaps`."""
        return self.anchors.mean_field(machine, self.n_mean_field_steps, gaps)

    def typical_hidden(self, n_rows: int) -> np.ndarray:
        """Draw the hidden states of an RBM, one Gibbs step from its anchors."""
        machine = self.machine(get_backend("cpu", self.codec.dtype, (self.seed,)))
        states = machine.with_carried(
            machine.new_states(n_rows), self.anchors.carried(machine, n_rows)
        )
        machine.sweep(states)
        return states[1]

    def complete(self, xp: Backend, states: Array) -> Array:
        """Return states with their NaN cells replaced by their expected values."""
        return self.mean_field(self.machine(xp), gaps=True).states(known_cells(xp, states))[0]

    def complete_rows(self, xp: Backend, rows: Array) -> Array:
        """Like `complete`, for training rows."""
        deviations = xp.asarray(self.deviations)
        return self.complete(xp, xp.copy(rows) / deviations) * deviations

    def map(
        self,
        xp: Backend,
        X: Any,
        compute: Callable[[Machine, Array], Array],
        width: int,
        finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """Call ``compute(machine, states)`` on blocks of rows whose gaps have been completed."""
        machine = self.machine(xp)

        def on_states(xp: Backend, states: Array) -> Array:
            return compute(machine.on(xp), states)

        with_gaps = after(self.complete, on_states)
        return self.state_codec.map_states(xp, X, on_states, with_gaps, width, finish)

    def encode(self, X: Any, device: str) -> np.ndarray:
        """Return the first layer's states."""
        return self.map(backend_for(X, device), X, lambda m, V: m.xp.copy(V), self.codec.n_units)

    def features(self, X: Any, device: str, layers: range) -> np.ndarray:
        """Return the mean-field values of some hidden layers, side by side."""
        machine = self.machine(xp := backend_for(X, device))
        inference = self.mean_field(machine)

        def wanted(states: States) -> Array:
            return xp.lib.concatenate(states[1:][layers.start : layers.stop], axis=1)

        def with_gaps(xp: Backend, visible: Array) -> Array:
            return wanted(self.mean_field(machine, gaps=True).states(known_cells(xp, visible)))

        return self.state_codec.map_states(
            xp, X, lambda _, V: wanted(inference.states(V)), with_gaps, widest_layer(machine)
        )

    def upward_weights(self) -> list[np.ndarray]:
        """Return the weights into each hidden layer from the one below."""
        return self.parameters.weights[: len(self.sizes)]

    def histories(self) -> dict[str, History]:
        """Return the history of each phase of training."""
        return {"training": self.training.history}


class Layer(Protocol):
    """A public estimator that is part of another."""

    @property
    def model_(self) -> MachineModel: ...

    @model_.setter
    def model_(self, model: MachineModel) -> None: ...


@dataclass(frozen=True)
class DeepMachineModel(MachineModel):
    """A deep Boltzmann machine, and the RBMs from which it started."""

    rbms: list[Layer] = field(default_factory=list)

    def histories(self) -> dict[str, History]:
        return layer_histories(self.rbms) | {"joint training": self.training.history}


@dataclass(frozen=True)
class LabeledMachineModel(MachineModel):
    """The chain inputs-hidden-label."""

    #: The RBM that infers gaps, since p(y | x) alone says nothing of the inputs.
    gap_rbm: MachineModel | None = None
    #: Whether training had a generative term.
    models_inputs: bool = False
    #: Whether that term was too weak for real inputs, whose samples then lie far from the data.
    spreads_samples: bool = False

    @property
    def sizes(self) -> list[int]:
        return super().sizes[:1]

    def complete(self, xp: Backend, states: Array) -> Array:
        return gap_model(self.gap_rbm).complete_rows(xp, states)


def gap_model(model: MachineModel | None) -> MachineModel:
    """Return the model that infers gaps, or raise if there is none."""
    if model is None:
        raise ValueError(
            "X contains NaN, but this model holds no model of its inputs: it is the top layer of "
            "a stack, or was saved in format 1. Fit it again, or go on with partial_fit."
        )
    return model


def after(complete: Compute, compute: Compute) -> Compute:
    """Return the function that completes the gaps of some states, and then computes on them."""
    return lambda xp, states: compute(xp, complete(xp, states))


def layer_histories(rbms: list[Layer]) -> dict[str, History]:
    """Return the history of each pretrained layer."""
    return {f"pretraining, layer {n}": rbm.model_.training.history for n, rbm in enumerate(rbms)}


def widest_layer(machine: Machine) -> int:
    """Return the size of the widest dense layer; couplings make the first one dense."""
    return max(machine.sizes if machine.couplings else machine.sizes[1:])
