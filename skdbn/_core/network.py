"""Feed-forward nets, and the one backpropagation."""

from collections.abc import Sequence

from .._backend import Array, Backend
from .parameters import Parameters
from .rows import Batch
from .steps import Step
from .training import Objective
from .units import Units


def targets_of(xp: Backend, batch: Batch) -> Array:
    """Return a batch's targets. Without any, a net is to reconstruct its inputs."""
    return batch[1] if len(batch) > 1 else xp.copy(batch[0])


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

    def hidden_outputs(self, inputs: Array) -> list[Array]:
        """Return the outputs of all layers but the last."""
        outputs = [inputs]
        for layer in range(len(self.units) - 1):
            outputs.append(self.output(layer, outputs[-1]))
        return outputs[1:]

    def last_output(self, inputs: Array) -> Array:
        """Return the output of the last layer."""
        return self.output(-1, self.hidden_outputs(inputs)[-1])

    def last_field(self, inputs: Array) -> Array:
        """Return the field of the last layer."""
        return self.field(-1, self.hidden_outputs(inputs)[-1])


class Backpropagation(Objective):
    """The log-probability that a net's last layer gives to the targets.

    `dropouts` holds, for each layer, the share of its inputs that is dropped.
    """

    def __init__(self, network: Network, dropouts: Sequence[float]) -> None:
        super().__init__(network.xp, network.parameters)
        self.network, self.dropouts = network, dropouts

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        xp, network = self.xp, self.network
        output, targets = batch[0], targets_of(xp, batch)
        trail = []
        for layer, drop in enumerate(self.dropouts):
            mask = xp.dropout_mask(drop, *output.shape) if drop else None
            kept = output if mask is None else output * mask
            trail.append((output, mask, kept))
            output = network.output(layer, kept)

        error = (targets - output) * (scale / len(targets))
        for layer in reversed(range(len(trail))):
            output, mask, kept = trail[layer]
            out.set_weights(layer, kept, error)
            xp.lib.sum(error, axis=0, out=out.biases[layer])
            if layer > 0:
                error = error @ self.parameters.weights[layer].T
                if mask is not None:
                    error *= mask
                network.units[layer - 1].backpropagate(xp, error, output)
