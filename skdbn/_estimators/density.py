"""Machines over the inputs alone: their scores, their samples and their gaps."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend
from .._core import diagnostics
from .._core.inference import MeanField, known_cells
from .._core.jumps import balanced_hidden_bias
from .._core.machine import Machine, States
from .._core.parameters import Parameters
from .._core.partition import LogPartition
from .._core.rows import Rows
from .base import Run
from .declaration import parameter
from .generative import GenerativeModel
from .rules import integer
from .trained import Metrics

_MAX_STEPS = 30_000
_GAP_SWEEPS = 100
_UPDATES_TO_DRIFT, _LARGE_CHUNK = 50, 500


def mean_field_steps_parameter(default: int) -> Any:
    """Declare `n_mean_field_steps`."""
    return parameter(
        default=default,
        rule=integer(1),
        doc="Passes over the hidden units that infer their means, in training and afterwards.",
    )


def mean_score(scores: np.ndarray, sample_weight: Any) -> float:
    """Average the scores of rows in double precision."""
    return float(np.average(scores.astype(float), weights=sample_weight))


def _widest(machine: Machine) -> int:
    """Return the size of the widest dense layer; couplings make the first one dense."""
    return max(machine.sizes if machine.couplings else machine.sizes[1:])


class DensityModel(GenerativeModel):
    """A machine whose first layer the data fills, and no other."""

    def _complete(self, xp: Backend, states: Array) -> Array:
        return self._mean_field(self._machine(xp), gaps=True).states(known_cells(xp, states))[0]

    def _draw_gaps(self, xp: Backend, states: Array) -> Array:
        """Return first-layer states with their NaN cells drawn."""
        inference = self._mean_field(self._machine(xp), gaps=True)
        return inference.draw(known_cells(xp, states), _GAP_SWEEPS)[0]

    def _complete_training_rows(self, xp: Backend, rows: Array) -> Array:
        """Like `_complete`, for rows that no deviation has divided."""
        deviations = xp.asarray(self._deviations())
        return self._complete(xp, xp.copy(rows) / deviations) * deviations

    def _infer_layers(self, X: ArrayLike, wanted: range) -> np.ndarray:
        """Return the mean-field values of some hidden layers, side by side."""
        xp, X = self._inputs(X)
        machine = self._machine(xp)
        inference = self._mean_field(machine)

        def features(states: States) -> Array:
            return xp.lib.concatenate(states[1:][wanted.start : wanted.stop], axis=1)

        def with_gaps(xp: Backend, visible: Array) -> Array:
            return features(self._mean_field(machine, gaps=True).states(known_cells(xp, visible)))

        return self._map_inputs(
            xp, lambda _, V: features(inference.states(V)), X, _widest(machine), with_gaps
        )

    def _log_density(self, inference: MeanField, visible: Array) -> Array:
        """Return ``log p + log Z`` of complete states, or a lower bound on it."""
        return inference.bound(visible)

    def _log_densities(self, X: ArrayLike) -> np.ndarray:
        """Return each row's ``log p(known cells) + log Z`` in the user's units, or a bound."""
        xp, X = self._inputs(X)
        machine = self._machine(xp)
        inference = self._mean_field(machine)
        jacobians = self._log_jacobians()

        def complete(xp: Backend, states: Array) -> Array:
            return self._log_density(inference, states) - float(jacobians.sum())

        def with_gaps(xp: Backend, states: Array) -> Array:
            known = known_cells(xp, states)
            bound = self._mean_field(machine, gaps=True).bound(known)
            return bound - (1 - known.free) @ xp.asarray(jacobians)

        return self._map_inputs(xp, complete, X, _widest(machine), with_gaps)

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        xp = probe.xp
        inference = self._mean_field(Machine(xp, self._units(), parameters))
        scale = xp.lib.exp(parameters.log_scales[0]) if parameters.log_scales else 1.0

        def average(rows: Rows, measure: Any, *settings: Any) -> float:
            def of_rows(X: Array) -> Array:
                states = xp.copy(X) / scale
                return measure(
                    inference, known_cells(xp, states) if rows.gaps else states, *settings
                )

            return rows.mean(of_rows)

        metrics = {"reconstruction_error": average(probe, diagnostics.reconstruction_error, scale)}
        if validation is not None:
            columns = getattr(self._training_scaling(), "columns", np.arange(probe.width))
            loss = average(validation, diagnostics.held_out_error, scale, columns)
            gap = average(probe, MeanField.bound) - average(validation, MeanField.bound)
            metrics |= {"validation_loss": loss, "free_energy_gap": gap}
        return metrics

    def _store(self, parameters: Parameters, run: Run) -> None:
        super()._store(parameters, run)
        n_updates = self._state["training"]["rows_seen"] / self.batch_size_
        brief = n_updates < _UPDATES_TO_DRIFT or (run.online and run.rows.n_rows < _LARGE_CHUNK)
        if brief or self.sampler == "cd" or parameters.couplings:
            return
        machine = self._machine(xp := run.rows.xp.spawn(3))
        carried = self._carried(machine, self._state["anchors"])
        rows = xp.row_blocks(len(carried[0]), self._n_visible // 4 + 1)[0]
        centers = machine.with_carried(machine.new_states(0), [state[rows] for state in carried])
        visible, hidden, *upper = parameters.biases
        hidden = xp.to_numpy(balanced_hidden_bias(machine, centers)).astype(hidden.dtype)
        self._store_weights(replace(parameters, biases=[visible, hidden, *upper]))

    def _fingerprint(self) -> int:
        """Tell one set of weights from another, even if the user assigned them."""
        checksum = 0
        for array in self._parameters().arrays:
            checksum = zlib.crc32(array.ravel("K").data, checksum)
        return checksum

    def log_partition(
        self,
        *,
        method: str = "auto",
        n_chains: int | str = "auto",
        n_steps: int | str = "auto",
        max_steps: int = _MAX_STEPS,
        random_state: Any = None,
    ) -> LogPartition:
        """Compute log Z. Scores use the latest result until the model changes.

        Called without arguments, it returns the result that is kept, if there is one.

        Parameters
        ----------
        method : {'auto', 'exact', 'ais'}, default='auto'
            'exact' enumerates up to 25 binary units, and 'auto' up to 20: those of every
            second layer, or all in a :class:`BoltzmannMachine`.
            Otherwise annealed importance sampling runs from the base rates of the data
            and of its clusters to the model, and back from hidden states of training rows.
        n_chains : int or 'auto', default='auto'
            AIS runs in each direction: from 64 for large models to 1,000 for small ones.
        n_steps : int or 'auto', default='auto'
            Annealing steps. 'auto' triples them until the directions agree: within
            1 nat for 1,000 units or more, and down to 0.2 for smaller models.
        max_steps : int, default=30000
            Where 'auto' gives up, with a warning if they are still over 1 nat apart. It does
            so sooner once the forward value has settled far above the reverse one.
        random_state : int, RandomState or None, default=None
            None gives the same result for the same model.

        Returns
        -------
        result : LogPartition
            With the attributes `value`, `stderr`, `reverse` and `n_steps`.
        """
        self._check_fitted()
        cache, fingerprint = self._state["cache"], self._fingerprint()
        request = method, n_chains, n_steps, max_steps, random_state
        if request != ("auto", "auto", "auto", _MAX_STEPS, None) or cache.get("of") != fingerprint:
            cache.update(log_partition=tuple(self._log_partition(*request)), of=fingerprint)
        return LogPartition(*cache["log_partition"])

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return each row's log-likelihood in nats, with log Z from `log_partition`.

        For a row with gaps, and in a deep Boltzmann machine, it is the mean-field lower
        bound on that of the known cells. An estimate of log Z by AIS tends to make it
        optimistic. For Bernoulli units it is a probability only for binary rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
        """
        return self._log_densities(X) - self.log_partition().value

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of `score_samples`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        log_likelihood : float
        """
        return mean_score(self.score_samples(X), sample_weight)

    def sample(
        self,
        n_samples: int | None = None,
        *,
        given: ArrayLike | None = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        n_temperatures: int | str = "auto",
        random_state: Any = None,
    ) -> Any:
        """Draw independent rows from the model, each from its own chain.

        With up to 12 binary units in the odd layers, as in a small RBM, the draws are exact.
        Otherwise the chains start at hidden states of training rows that suit `given`,
        and so in all modes.

        Parameters
        ----------
        n_samples : int, default=None
            Number of rows; by default that of `given` or `init`, or else 1.
        given : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Cells that stay fixed, with NaN in the cells to draw.
        init : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows at which the chains start instead.
        n_steps : int or 'auto', default='auto'
            Gibbs steps. 'auto' is 1,000, or 300 with tempering.
        n_temperatures : int or 'auto', default='auto'
            Above 1, parallel tempering lets the chains cross between modes. 'auto' is
            10 for up to 10,000 weights when there is no `init`, and otherwise 1.
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_samples, n_features)
            A DataFrame if the model was fitted on one.
        """
        return self._sample(n_samples, given, init, n_steps, n_temperatures, random_state)
