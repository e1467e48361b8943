"""The methods that every RBM has."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import check_array, check_consistent_length

from .._backend import Array, Backend, get_backend
from .._core.inference import known_cells
from .._core.machine import Machine
from .blockwise import map_rows
from .dataset import has_gaps, precision
from .two_layers import TwoLayerModel


class BaseRBM(TwoLayerModel):
    """Passes between the visible and the hidden layer, and their energies."""

    def _on_visible(self, X: ArrayLike, compute: Any, seed: int = 0) -> np.ndarray:
        """Call ``compute(machine, visible_states)`` on blocks of the user's rows."""
        xp, X = self._inputs(X, seed)
        machine = self._machine(xp)
        return self._map_inputs(xp, lambda xp, V: compute(machine.on(xp), V), X, machine.sizes[1])

    def _check_hidden(self, H: ArrayLike) -> np.ndarray:
        self._check_fitted()
        states = check_array(H, input_name="H")
        if states.shape[1] != len(self.components_):
            raise ValueError(
                f"H has {states.shape[1]} columns, but there are {len(self.components_)} "
                "hidden units."
            )
        return states

    def _to_visible(self, H: ArrayLike, update: Any, seed: int = 0) -> Any:
        """Call ``update(machine, 0, states)`` on blocks of hidden states."""
        hidden = self._check_hidden(H)
        xp = get_backend(self.device, precision(hidden), (seed,))
        machine = self._machine(xp)

        def compute(xp: Backend, rows: slice) -> Array:
            return update(machine.on(xp), 0, [None, xp.asarray(hidden[rows])])

        drawn = update is Machine.sample
        return self._map_outputs(xp, compute, len(hidden), machine.sizes[1], drawn)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the hidden units' means.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
        """
        return self._on_visible(X, lambda machine, V: machine.mean(1, [V]))

    def inverse_transform(self, H: ArrayLike) -> np.ndarray:
        """Return the visible units' means, in the units of the training data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_components)

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        return self._to_visible(H, Machine.mean)

    def sample_hidden(self, X: ArrayLike, *, random_state: Any = None) -> np.ndarray:
        """Draw hidden states from p(h | x).

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
        """
        seed = self._seed(random_state)
        return self._on_visible(X, lambda machine, V: machine.sample(1, [V]), seed)

    def sample_visible(self, H: ArrayLike, *, random_state: Any = None) -> np.ndarray:
        """Draw rows from p(x | h).

        Parameters
        ----------
        H : array-like of shape (n_samples, n_components)
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        return self._to_visible(H, Machine.sample, self._seed(random_state))

    def gibbs(self, v: ArrayLike, *, random_state: Any = None) -> np.ndarray:
        """Take one Gibbs step: up to the hidden layer and back.

        Parameters
        ----------
        v : {array-like, sparse matrix} of shape (n_samples, n_features) or (n_features,)
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        v_new : ndarray of the shape of `v`
        """
        if np.ndim(v) == 1 and not issparse(v):
            row = np.asarray(v, object if self._table() else None)
            return np.asarray(self.gibbs(row[None], random_state=random_state))[0]

        xp, v = self._inputs(v, self._seed(random_state))
        machine = self._machine(xp)

        def step(xp: Backend, V: Array) -> Array:
            local = machine.on(xp)
            return local.sample(0, [None, local.sample(1, [V])])

        rows = self._map_inputs(xp, step, v, max(machine.sizes), finish=self._unscaling(drawn=True))
        return self._decoded(rows, drawn=True)

    def energy(self, X: ArrayLike, H: ArrayLike) -> np.ndarray:
        """Return E(x, h), such that ``p(x, h) = exp(-E) / Z`` in the units of `X`.

        Gaps are summed out exactly.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        H : array-like of shape (n_samples, n_components)

        Returns
        -------
        energy : ndarray of shape (n_samples,)
        """
        (xp, visible), hidden = self._inputs(X), self._check_hidden(H)
        check_consistent_length(visible, hidden)
        machine, scaling = self._machine(xp), self._scaling()
        jacobians = self._log_jacobians()

        def compute(xp: Backend, rows: slice) -> Array:
            states = [xp.asarray(scaling.apply(visible[rows])), xp.asarray(hidden[rows])]
            if not has_gaps(visible[rows]):
                return machine.free_energy(states) + float(jacobians.sum())
            states[0], free = known_cells(xp, states[0])
            summed = machine.units[0].log_normalizer(xp, machine.field(0, states)) * free
            jacobian = (1 - free) @ xp.asarray(jacobians)
            return machine.free_energy(states) - summed.sum(axis=1) + jacobian

        return map_rows(xp, compute, len(hidden), max(machine.sizes))

    def free_energy(self, X: ArrayLike) -> np.ndarray:
        """Return F(x), such that ``p(x) = exp(-F) / Z`` in the units of `X`.

        For a row with gaps it is the mean-field upper bound on that of the known cells.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        free_energy : ndarray of shape (n_samples,)
        """
        return -self._log_densities(X)
