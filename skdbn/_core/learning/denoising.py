"""The objective of stacked denoising autoencoders."""

import numpy as np

from ..._backend import Array
from ..model.network import Network
from ..model.parameters import Parameters
from ..rows import Batch
from .backpropagation import Backpropagation
from .contrastive import sparsity_pull
from .steps import Step
from .training import Objective


class Denoising(Objective):
    """Each layer of an autoencoder learns, with its mirror image, to restore its corrupted input.

    That input is the clean output of the layer below, which hears nothing from above. A share
    `corruption` of its cells is dropped. But if the first layer's `columns` are given, a cell there
    is replaced by that of another row of the batch.
    """

    def __init__(
        self,
        network: Network,
        corruption: float,
        sparsity_target: float | None,
        columns: np.ndarray | None,
    ) -> None:
        super().__init__(network.xp, network.parameters)
        self.network, self.corruption, self.sparsity_target = network, corruption, sparsity_target
        self._columns, self._donors = columns, dict[int, tuple[Array, ...]]()
        self._pairs = []
        for layer in range(len(network.units) // 2):
            units, weights, biases = (
                [parts[layer], parts[-1 - layer]]
                for parts in (network.units, self.parameters.weights, self.parameters.biases)
            )
            dropped = corruption if layer or columns is None else 0
            pair = Network(self.xp, units, Parameters(weights, biases))
            self._pairs.append(Backpropagation(pair, [dropped, 0]))

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        clean = self.xp.copy(batch[0])
        for layer, pair in enumerate(self._pairs):
            inputs = clean if layer or self._columns is None else self._swapped(clean)
            pair.gradient((inputs, clean), scale, out.of_layers([layer, -1 - layer]))
            if self.sparsity_target is None and pair is self._pairs[-1]:
                return
            below, clean = clean, self.network.output(layer, clean)
            if self.sparsity_target is not None:
                pull = scale * sparsity_pull(self.sparsity_target, clean.mean(axis=0))
                out.weights[layer] += below.mean(axis=0)[:, None] * pull
                out.biases[layer] += pull

    def _swapped(self, rows: Array) -> Array:
        """Corrupt whole cells, so that the units of a categorical column stay together."""
        xp, columns, n_rows = self.xp, self._columns, len(rows)
        assert columns is not None
        if n_rows not in self._donors:  # the batch is shuffled, so fixed donors are random ones
            others = (np.arange(n_rows)[:, None] + 1 + columns % max(n_rows - 1, 1)) % n_rows
            self._donors[n_rows] = (*map(xp.indices, (others, np.arange(len(columns)), columns)),)
        donors, units, of_units = self._donors[n_rows]
        chosen = xp.uniform(n_rows, int(columns.max()) + 1)[:, of_units] < self.corruption
        return xp.lib.where(chosen, rows[donors, units], rows)
