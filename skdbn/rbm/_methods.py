"""The methods that every RBM has."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import check_array, check_consistent_length

from .._backend import Array, Backend
from .._base.density import DensityEstimator
from .._base.estimator import Seed
from .._base.lazy import lazy_for_dask
from .._core.model.machine import Machine
from .._data.rarity import read_for_scores
from .._models.machine import MachineModel, backend_for


class RBM[Model: MachineModel = MachineModel](DensityEstimator[Model]):
    """Passes between the visible and the hidden layer, and their energies."""

    def _to_hidden(self, X: ArrayLike, update: Callable[..., Array], seed: int = 0) -> np.ndarray:
        """Call ``update(machine, 1, states)`` on blocks of the user's rows."""
        model, rows = self.model_, self._read(X)
        xp = backend_for(rows, self.device, seed)
        return model.map(xp, rows, lambda machine, V: update(machine, 1, [V]), model.sizes[0])

    def _to_visible(self, H: ArrayLike, update: Callable[..., Array], seed: int = 0) -> Any:
        """Call ``update(machine, 0, states)`` on blocks of hidden states."""
        model, hidden = self.model_, self._check_hidden(H)
        machine = model.machine(xp := backend_for(hidden, self.device, seed))

        def compute(xp: Backend, rows: slice) -> Array:
            return update(machine.on(xp), 0, [None, xp.asarray(hidden[rows])])

        drawn = update is Machine.sample
        return model.state_codec.map_to_rows(xp, len(hidden), compute, model.sizes[0], drawn)

    def _check_hidden(self, H: ArrayLike) -> np.ndarray:
        states = check_array(H, input_name="H")
        if states.shape[1] != (size := self.model_.sizes[0]):
            raise ValueError(f"H has {states.shape[1]} columns, but there are {size} hidden units.")
        return states

    @lazy_for_dask
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the hidden units' means.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
        """
        return self._to_hidden(X, Machine.mean)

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

    def sample_hidden(self, X: ArrayLike, *, random_state: Seed = None) -> np.ndarray:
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
        return self._to_hidden(X, Machine.sample, self._seed(random_state))

    def sample_visible(self, H: ArrayLike, *, random_state: Seed = None) -> np.ndarray:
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

    def gibbs(self, v: ArrayLike, *, random_state: Seed = None) -> np.ndarray:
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
        codec = (model := self.model_).state_codec
        if np.ndim(v) == 1 and not issparse(v):
            row = np.asarray(v, object if codec.columns.table else None)
            return np.asarray(self.gibbs(row[None], random_state=random_state))[0]

        def step(machine: Machine, V: Array) -> Array:
            return machine.sample(0, [None, machine.sample(1, [V])])

        xp = backend_for(rows := self._read(v), self.device, self._seed(random_state))
        width, finish = max(codec.n_units, *model.sizes), partial(codec.numbers, drawn=True)
        drawn = codec.possible(model.map(xp, rows, step, width, finish), xp.seed)
        return codec.decoded(drawn, drawn=True)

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
        visible, hidden = self._read(X), self._check_hidden(H)
        check_consistent_length(visible, hidden)
        return self._density().energies(visible, hidden) - self.model_.codec.within_bins(visible)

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
        rows, losses = read_for_scores(self.model_.codec, X, self)
        return losses - self._density().log_densities(rows)
