"""A fitted feed-forward net."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._backend import Array, Backend
from .._core.model.network import Network
from .._core.model.parameters import Parameters
from .._core.model.ramps import Ramps
from .._core.model.units import UNITS, Units
from .._data.codec import Codec
from .._data.targets import RealTargets
from .machine import Layer, MachineModel, after, backend_for, gap_model, layer_histories
from .spread import MOST_LINEAR_INPUTS, Spread
from .training import History, Training


@dataclass(frozen=True)
class NetModel:
    """Layers from the codec's states to a label, to real targets or back to those states."""

    codec: Codec
    #: The names of the units of the hidden layers.
    hidden_units: list[str]
    #: That of the output units; None for those of the input, in an autoencoder.
    output_units: str | None
    parameters: Parameters
    seed: int
    #: The layers as pretraining left them.
    rbms: list[Layer]
    #: The machine whose second layer's mean-field values extend the inputs, if there is one.
    dbm: Layer | None = None
    #: Infers the gaps where pretraining has left no model of the inputs.
    gap_rbm: MachineModel | None = None
    targets: RealTargets | None = None
    training: Training = field(default_factory=Training)
    ramps: Ramps | None = None
    #: Whether the last units of the hidden layers carry a linear path.
    has_path: bool = False
    spread: Spread | None = None

    @property
    def units(self) -> list[Units]:
        """The units of every layer after the input."""
        output = UNITS[self.output_units] if self.output_units else self.codec.units
        return [*(UNITS[name] for name in self.hidden_units), output]

    @property
    def state_codec(self) -> Codec:
        """The codec that gives what the first weights multiply."""
        return self.codec

    @property
    def sizes(self) -> list[int]:
        """The size of each hidden layer; in an autoencoder, up to the code."""
        sizes = [len(bias) for bias in self.parameters.biases[:-1]]
        return sizes if self.output_units else sizes[: len(sizes) // 2 + 1]

    @property
    def width(self) -> int:
        """The most cells that a row takes up in any dense layer."""
        return max(*self.sizes, len(self.parameters.weights[0]) if self.dbm or self.ramps else 0)

    @property
    def input_model(self) -> MachineModel | None:
        """The machine that infers the gaps."""
        pretrained = [self.dbm] if self.dbm else self.rbms
        return pretrained[0].model_ if pretrained else self.gap_rbm

    def network(self, xp: Backend) -> Network:
        """Return the net, on a device."""
        return Network(xp, self.units, self.parameters.map(xp.asarray))

    def extension(self, xp: Backend) -> Callable[[Array], Array]:
        """Return the function from complete states to the net's inputs."""
        if self.ramps:
            return self.ramps.extension(xp)
        if self.dbm is None or len(self.sizes) < 2:
            return lambda states: states
        dbm = self.dbm.model_
        inference = dbm.mean_field(dbm.upward(xp))
        return lambda X: xp.lib.concatenate([xp.copy(X), inference.states(X)[2]], axis=1)

    def complete(self, xp: Backend, states: Array) -> Array:
        """Return states with their NaN cells replaced by their expected values."""
        return gap_model(self.input_model).complete_rows(xp, states)

    def map(self, X: Any, device: str, compute: Callable[[Network, Array], Array]) -> np.ndarray:
        """Call ``compute(network, inputs)`` on blocks of rows."""
        xp = backend_for(X, device)
        network, extend = self.network(xp), self.extension(xp)

        def on_states(xp: Backend, states: Array) -> Array:
            return compute(network, extend(states))

        return self.codec.map_states(xp, X, on_states, after(self.complete, on_states), self.width)

    def encode(self, X: Any, device: str) -> np.ndarray:
        """Return the net's inputs."""
        return self.map(X, device, lambda network, inputs: network.xp.copy(inputs))

    def features(self, X: Any, device: str, layers: range) -> np.ndarray:
        """Return the outputs of some hidden layers, side by side."""

        def wanted(network: Network, inputs: Array) -> Array:
            outputs = network.outputs(inputs, layers.stop)
            return network.xp.lib.concatenate(outputs, axis=1) if len(layers) > 1 else outputs[-1]

        return self.map(X, device, wanted)

    def spread_inputs(self, xp: Backend, inputs: Array) -> Array:
        """Return those of a block's inputs that the `spread` goes by."""
        is_wide = inputs.shape[1] > MOST_LINEAR_INPUTS
        return xp.zeros(inputs.shape[0], 0) if is_wide else xp.copy(inputs)

    def fields_and_deviations(self, X: Any, device: str) -> list[np.ndarray]:
        """Return a regressor's standardized predictions, and their deviations."""
        if (spread := self.spread) is None:
            raise ValueError("return_std needs a model that was fitted by skdbn 0.4 or later.")

        def both(network: Network, inputs: Array) -> Array:
            xp, fields = network.xp, network.last_field(inputs)
            deviations = spread.deviations(
                *map(xp.to_numpy, (self.spread_inputs(xp, inputs), fields))
            )
            return xp.lib.concatenate([fields, xp.asarray(deviations)], axis=1)

        return np.hsplit(self.map(X, device, both), 2)

    def upward_weights(self) -> list[np.ndarray]:
        """Return the weights into each hidden layer from the one below."""
        first, *upper = self.parameters.weights[: len(self.sizes)]
        return [first[: self.codec.n_units], *upper]

    def histories(self) -> dict[str, History]:
        """Return the history of each phase of training."""
        earlier = self.dbm.model_.histories() if self.dbm else layer_histories(self.rbms)
        return earlier | {"fine-tuning": self.training.history}
