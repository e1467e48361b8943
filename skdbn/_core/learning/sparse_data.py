"""The likelihood gradient of an RBM whose data, and so its samples, are nearly all zeros."""

import numpy as np
from scipy import sparse

from ..._backend import Array
from ..model.machine import States
from ..rows import Batch
from .contrastive import Contrastive, Phases
from .steps import Step


class SparseData(Contrastive):
    """SGD with persistent chains on the host. Only the way down is a dense product.

    The statistics are linear in the visible states. So the step is that of one row of
    zeros under the sum of the hidden states, plus that of the cells which are set.
    """

    _columns: np.ndarray  # those in which a row of either phase has a cell
    _cells: sparse.csr_array  # both phases' visible states, in those columns
    _changes: tuple[Array, Array]  # what the cells add to their weights and biases

    def _positive_phase(self, batch: Batch, data: States) -> None:
        """Leave the batch sparse."""

    def _negative_phase(self, batch: Batch, phases: Phases) -> None:
        machine, n_chains, hidden = self.machine, len(self.chains), phases.both[1]
        chains = self.chains.run(phases.positive)
        ones = np.divmod(np.flatnonzero(chains[0] > 0), machine.sizes[0])
        drawn = sparse.csr_array((chains[0][ones], ones), chains[0].shape)
        rows = sparse.vstack([drawn, batch[0]], "csr")
        self._columns, positions = np.unique(rows.indices, return_inverse=True)
        shape = len(hidden), len(self._columns)
        self._cells = sparse.csr_array((rows.data, positions, rows.indptr), shape)
        self.xp.affine(self._cells, machine.weights[0][self._columns], machine.biases[1], hidden)
        machine.units[1].sample(self.xp, hidden[:n_chains], chains[1])
        machine.units[1].mean(self.xp, hidden)
        self.chains.after_update([batch[0], hidden[n_chains:]])

    def _sum_statistics(self, states: States, shares: Array, out: Step) -> None:
        zeros, hidden = self.xp.zeros(1, self.machine.sizes[0]), states[1]
        for state, offset in zip([zeros, hidden], self.offsets, strict=False):
            state -= offset
        hidden *= shares[:, None]
        out.set_statistics([zeros, hidden.sum(axis=0, keepdims=True)], shares.sum(keepdims=True))
        self._changes = self._cells.T @ hidden, self._cells.T @ shares

    def take(self, step: Step) -> None:
        super().take(step)
        (weights, bias), columns = self._changes, self._columns
        if self.offsets:
            bias -= weights @ self.offsets[1]
            self.machine.biases[1] -= self.offsets[0][columns] @ weights
        self.machine.biases[0][columns] += bias
        self.machine.weights[0][columns] += weights
