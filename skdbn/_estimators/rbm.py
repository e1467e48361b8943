"""What the RBMs over one layer of data have in common."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import check_array, check_consistent_length

from .._backend import Array, Backend, get_backend
from .._core import diagnostics
from .._core.contrastive import Contrastive
from .._core.machine import Machine
from .._core.parameters import Parameters
from .._core.partition import LogPartition
from .._core.rows import Rows
from .._core.training import Objective, Trainer
from .base import Run
from .blockwise import map_rows
from .dataset import precision
from .declaration import estimator, parameter
from .generative import GenerativeModel
from .rules import AUTO, integer, options
from .trained import Metrics

_MAX_STEPS = 30_000
_MOST_TEMPERED_WEIGHTS = 30_000


def mean_score(scores: np.ndarray, sample_weight: Any) -> float:
    """Average the scores of rows in double precision."""
    return float(np.average(scores.astype(float), weights=sample_weight))


@estimator
class BaseRBM(GenerativeModel):
    """The chain visible-hidden."""

    _architecture: ClassVar[tuple[str, ...]] = ("n_components", "hidden_units")

    n_components: int = parameter(
        default=256, rule=integer(1), doc="Number of hidden units.", kw_only=False
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="""Rows per update. 'auto' is a twentieth of the rows, kept within 32 to 100. If
        a given `n_iter` would make fewer than 6,000 updates, it shrinks, down to 10. In
        a first `partial_fit` it is 32.""",
    )

    sampler: str = parameter(
        default="auto",
        rule=options("auto", "cd", "pcd", "pt"),
        doc="""Where the model's samples come from: chains that restart at each batch
        (contrastive divergence), persistent chains, or persistent chains with parallel
        tempering over 10 temperatures, at about five times the cost. 'auto' is 'pcd'; but
        if `n_iter` is 'auto' too and there are at most 30,000 weights, `fit` tempers in
        its last fifth, which keeps one mode from taking over.""",
    )

    def _epochs(self, trainer: Trainer, run: Run, n_epochs: int, epoch_rows: float) -> Iterator:
        small = run.rows.width * self.n_components <= _MOST_TEMPERED_WEIGHTS
        n_tempered = n_epochs // 5 if small and self.sampler == self.n_iter == "auto" else 0
        yield from trainer.epochs(run.rows, n_epochs - n_tempered, epoch_rows)
        if n_tempered:  # as the rate falls, plain chains freeze in their modes
            objective = cast(Contrastive, trainer.objective)
            anchors = self._hidden_states(objective.machine, run)
            objective.temper(self._bases(objective.machine, anchors), n_steps=1)
            yield from trainer.epochs(run.rows, n_tempered, epoch_rows)

    def _useful_updates(self) -> float:
        """Return the number of updates after which the model would begin to overfit."""
        return math.inf

    def _auto_batch_size(self, n_rows: int) -> int:
        size = np.clip(n_rows // 20, 32, 100)
        if self.n_iter != "auto":  # few epochs need small batches to get anywhere
            size = np.clip(n_rows * self.n_iter // 6000, 10, size)
        return int(size)

    def _auto_n_iter(self, n_rows: int) -> int:
        most_updates, most_epochs = self._state.get("budget", (7000, 300))
        updates = min(self._useful_updates(), most_updates)
        return int(np.clip(round(updates * self.batch_size_ / n_rows), 3, most_epochs))

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        return self._contrastive(Contrastive, parameters, run)

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        xp = probe.xp
        machine = Machine(xp, self._units(), parameters)
        scale = xp.lib.exp(parameters.log_scales[0]) if parameters.log_scales else 1.0

        def reconstruction_error(X: Array) -> Array:
            X = xp.copy(X)
            return ((diagnostics.reconstruction(machine, X / scale) * scale - X) ** 2).mean(axis=1)

        def held_out_error(X: Array) -> Array:
            start = xp.asarray(self._state["means"][0]) / scale
            errors = diagnostics.held_out_errors(machine, xp.copy(X) / scale, start)
            return ((errors * scale) ** 2).mean(axis=1)

        def free_energy(X: Array) -> Array:
            return machine.free_energy([xp.copy(X) / scale], machine.odd)

        metrics = {"reconstruction_error": probe.mean(reconstruction_error)}
        if validation is not None:
            metrics["validation_loss"] = validation.mean(held_out_error)
            metrics["free_energy_gap"] = validation.mean(free_energy) - probe.mean(free_energy)
        return metrics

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

    def _to_visible(self, H: ArrayLike, update: Any, seed: int = 0) -> np.ndarray:
        """Call ``update(machine, 0, states)`` on blocks, and undo the scaling."""
        hidden = self._check_hidden(H)
        xp = get_backend(self.device, precision(hidden), (seed,))
        machine = self._machine(xp)

        def compute(xp: Backend, rows: slice) -> Array:
            return update(machine.on(xp), 0, [None, xp.asarray(hidden[rows])])

        return self._scaling().undo(
            map_rows(xp, compute, len(hidden), max(machine.sizes)), xp.dtype
        )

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
            return self.gibbs(np.asarray(v)[None], random_state=random_state)[0]

        def step(machine: Machine, V: Array) -> Array:
            return machine.sample(0, [None, machine.sample(1, [V])])

        states = self._on_visible(v, step, self._seed(random_state))
        return self._scaling().undo(states, states.dtype)

    def energy(self, X: ArrayLike, H: ArrayLike) -> np.ndarray:
        """Return E(x, h), such that ``p(x, h) = exp(-E) / Z`` in the units of `X`.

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

        def compute(xp: Backend, rows: slice) -> Array:
            states = xp.asarray(scaling.apply(visible[rows])), xp.asarray(hidden[rows])
            return machine.free_energy(states) + scaling.log_jacobian

        return map_rows(xp, compute, len(hidden), max(machine.sizes))

    def free_energy(self, X: ArrayLike) -> np.ndarray:
        """Return F(x), such that ``p(x) = exp(-F) / Z`` in the units of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        free_energy : ndarray of shape (n_samples,)
        """
        energies = self._on_visible(X, lambda machine, V: machine.free_energy([V], machine.odd))
        return energies + self._scaling().log_jacobian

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
            'exact' enumerates a layer of up to 25 binary units, and 'auto' of up to 20.
            Otherwise annealed importance sampling runs from the base rates of the data
            and of its clusters to the model, and back from hidden states of training rows.
        n_chains : int or 'auto', default='auto'
            AIS runs in each direction: from 64 for large models to 1,000 for small ones.
        n_steps : int or 'auto', default='auto'
            Annealing steps. 'auto' triples them until the directions agree: within
            1 nat for 1,000 units or more, and down to 0.2 for smaller models.
        max_steps : int, default=30000
            Where 'auto' gives up, with a warning if they are still over 1 nat apart.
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

        An estimate by AIS tends to be optimistic. For Bernoulli units this is a
        probability only for binary rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
        """
        return -self.free_energy(X) - self.log_partition().value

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

        With up to 12 binary hidden units the draws are exact. Otherwise the chains
        start at hidden states of training rows that suit `given`, and so in all modes.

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
