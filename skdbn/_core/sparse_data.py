"""The likelihood gradient of an RBM whose data, and so its samples, are nearly all zeros."""

import numpy as np
from scipy import sparse

from .._backend import Array
from .contrastive import Contrastive
from .machine import States
from .rows import Batch
from .steps import Step


class SparseData(Contrastive):
    """SGD with persistent chains on the host. Only the way down is a dense product.

    The statistics are linear in the visible states. So the step is that of one row of
    zeros under the sum of the hidden states, plus that of the cells which are set.
    """

    _columns: np.ndarray  # those in which a row of the stack has a cell
    _cells: sparse.csr_array  # the stack's visible states, in those columns
    _changes: tuple[Array, Array]  # what the cells add to their weights and biases

    def _fill(self, stack: States, batch: Batch) -> None:
        machine, n_chains, hidden = self.machine, self.sampling.n_chains, stack[1]
        chains = [stack[0][:n_chains], self.chains[1]]
        self._advance(chains)
        ones = np.divmod(np.flatnonzero(chains[0] > 0), machine.sizes[0])
        drawn = sparse.csr_array((chains[0][ones], ones), chains[0].shape)
        rows = sparse.vstack([drawn, batch[0]], "csr")
        self._columns, positions = np.unique(rows.indices, return_inverse=True)
        shape = len(hidden), len(self._columns)
        self._cells = sparse.csr_array((rows.data, positions, rows.indptr), shape)
        self.xp.affine(self._cells, machine.weights[0][self._columns], machine.biases[1], hidden)
        machine.units[1].sample(self.xp, hidden[:n_chains], chains[1])
        machine.units[1].mean(self.xp, hidden)
        self._jump_if_due(chains, [batch[0], hidden[n_chains:]])

    def _weigh(self, stack: States, shares: Array, out: Step) -> None:
        zeros, hidden = self.xp.zeros(1, self.machine.sizes[0]), stack[1]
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
