"""Feed-forward nets."""

from collections.abc import Sequence

from ..._backend import Array, Backend
from .parameters import Parameters
from .units import Units


class Network:
    """Layers that each feed the next; `units` names every layer after the input."""

    def __init__(self, xp: Backend, units: Sequence[Units], parameters: Parameters) -> None:
        self.xp, self.units, self.parameters = xp, units, parameters

    def field(self, layer: int, inputs: Array) -> Array:
        """Return a layer's field, given the output of the one before."""
        return self.xp.affine(inputs, self.parameters.weights[layer], self.parameters.biases[layer])

    def output(self, layer: int, inputs: Array) -> Array:
        """Return a layer's output, given the output of the one before."""
        field = self.field(layer, inputs)
        self.units[layer].activate(self.xp, field)
        return field

    def outputs(self, inputs: Array, n_layers: int | None = None) -> list[Array]:
        """Return the outputs of the first `n_layers` layers, by default of all."""
        return [inputs := self.output(layer, inputs) for layer in range(len(self.units))[:n_layers]]

    def last_output(self, inputs: Array) -> Array:
        """Return the output of the last layer."""
        return self.outputs(inputs)[-1]

    def last_field(self, inputs: Array) -> Array:
        """Return the field of the last layer."""
        return self.field(-1, self.outputs(inputs, -1)[-1])
