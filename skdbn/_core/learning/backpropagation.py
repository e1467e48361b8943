"""The one backpropagation."""

from collections.abc import Sequence

from ..._backend import Array, Backend
from ..model.network import Network
from ..rows import Batch
from .steps import Step
from .training import Objective


def targets_of(xp: Backend, batch: Batch) -> Array:
    """Return a batch's targets. Without any, a net is to reconstruct its inputs."""
    return batch[1] if len(batch) > 1 else xp.copy(batch[0])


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
