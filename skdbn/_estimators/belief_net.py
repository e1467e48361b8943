"""A fitted belief net as one generative model: its samples and its bound."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.utils.metaestimators import available_if

from .._backend import Array, Backend, get_backend
from .._core.belief_net import BeliefNet
from .._core.inference import known_cells
from .._core.partition import LogPartition
from .blockwise import map_rows
from .deep import DeepModel
from .density import mean_score
from .gaps import CompletingModel
from .rules import AUTO, integer

_COMPLETION_STEPS = 500


class BeliefNetModel(DeepModel, CompletingModel):
    """A stack in `recognition_rbms_` and `generative_rbms_`, which share their top RBM."""

    def _top(self) -> Any:
        """Return the top RBM, on this estimator's device."""
        self._check_fitted()
        return copy(self.generative_rbms_[-1]).set_params(device=self.device)

    def _upward_weights(self) -> list[np.ndarray]:
        return [rbm.components_.T for rbm in self.recognition_rbms_]

    def _belief_net(self, xp: Backend) -> BeliefNet:
        """Return the net, for rows in the first RBM's `_scaling`."""
        recognition, generation = (
            [rbm._machine(xp) for rbm in rbms[:-1]]
            for rbms in (self.recognition_rbms_, self.generative_rbms_)
        )
        return BeliefNet(recognition, generation, self._top()._machine(xp))

    def _sample(
        self,
        n_samples: int | None,
        given: Any,
        init: Any,
        n_steps: int | str,
        random_state: Any,
        labels: np.ndarray | None = None,
    ) -> Any:
        top, first = self._top(), self.generative_rbms_[0]
        if len(self.generative_rbms_) == 1:
            return top._sample(n_samples, given, init, n_steps, "auto", random_state)
        (integer(1) | AUTO).check("n_steps", n_steps)
        rng = np.random.RandomState(top._seed(random_state))
        xp = get_backend(self.device, np.float32, (top._seed(rng),))
        n_samples, (given, init, labels) = first._check_request(n_samples, given, init, labels)
        net, scaling = self._belief_net(xp), first._scaling()
        width = max(self._n_visible, *self._fitted_sizes())

        def lift(xp: Backend, rows: slice) -> Array:
            return net.on(xp).sample_up(xp.asarray(scaling.apply(init[rows])))[-1]

        def descend(xp: Backend, rows: slice) -> Array:
            return net.on(xp).sample_down(xp.asarray(drawn[rows]))[0]

        def complete(xp: Backend, rows: slice) -> Array:
            clamps = first._clamps(xp, rows, given, labels)
            guess = first._state["means"][0] if init is None else scaling.apply(init[rows])
            states = clamps[0].values + clamps[0].free * xp.asarray(guess)
            net.on(xp).complete(
                states, clamps, _COMPLETION_STEPS if n_steps == "auto" else int(n_steps)
            )
            return states

        if given is not None:
            return first._as_samples(map_rows(xp, complete, n_samples, width), given)
        start = None if init is None else map_rows(xp.spawn(0, 0), lift, n_samples, width)
        drawn = top._sample(n_samples, None, start, n_steps, "auto", rng, labels)
        return first._as_samples(map_rows(xp, descend, n_samples, width), None)


def _is_one_model(stack: Any) -> bool:
    if stack.hidden_units != "bernoulli":
        raise AttributeError("Only a stack of Bernoulli hidden_units is one generative model.")
    return True


class UnlabeledBeliefNet(BeliefNetModel):
    """The generative methods of a net over inputs alone."""

    @available_if(_is_one_model)
    def log_partition(self, **settings: Any) -> LogPartition:
        """Compute log Z, which is the top RBM's; see :meth:`BernoulliRBM.log_partition`."""
        return self._top().log_partition(**settings)

    @available_if(_is_one_model)
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return each row's variational lower bound on its log-likelihood, in nats.

        It is a mean over 16 stratified draws of the hidden layers, or up to 256 in small
        nets, with the same random numbers for every row. Gaps are summed out. An estimate
        of log Z by AIS tends to make it optimistic.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        bound : ndarray of shape (n_samples,)
        """
        self._check_fitted()
        if len(self.rbms_) == 1:
            return self._top().score_samples(X)
        xp, rows = self._inputs(X)
        net, first, sizes = self._belief_net(xp), self.generative_rbms_[0], self._fitted_sizes()
        jacobians = xp.asarray(first._log_jacobians())
        n_draws = int(np.clip(2**16 // (self._n_visible * sizes[0]), 16, 256))
        rng = np.random.default_rng(self._state["seed"])
        strata = [rng.random((n_draws, size)).argsort(axis=0) for size in sizes[:-1]]
        thresholds = [xp.asarray(logit((s + rng.random(s.shape)) / n_draws)) for s in strata]

        def bound(xp: Backend, states: Array) -> Array:
            return net.bound(xp.copy(states), thresholds) - jacobians.sum()

        def with_gaps(xp: Backend, states: Array) -> Array:
            known, completed = known_cells(xp, states), self.rbms_[0]._complete(xp, states)
            return net.bound(completed, thresholds, known) - (1 - known.free) @ jacobians

        width = 2 * max(self._n_visible, *sizes)
        return first._map_inputs(xp, bound, rows, width, with_gaps) - self.log_partition().value

    @available_if(_is_one_model)
    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of `score_samples`; `y` is ignored."""
        return mean_score(self.score_samples(X), sample_weight)

    @available_if(_is_one_model)
    def sample(
        self,
        n_samples: int | None = None,
        *,
        given: ArrayLike | None = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        random_state: Any = None,
    ) -> Any:
        """Draw rows: from the top RBM, then down the directed layers.

        Parameters
        ----------
        n_samples : int, default=None
            Number of rows; by default that of `given` or `init`, or else 1.
        given : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Cells that stay fixed, with NaN in the cells to draw. Those are drawn by
            a Metropolis sampler that takes its proposals from the recognition weights.
        init : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows at which the chains start.
        n_steps : int or 'auto', default='auto'
            Gibbs steps, as in :meth:`BernoulliRBM.sample`; with `given`, Metropolis steps,
            of which 'auto' takes 500.
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_samples, n_features)
        """
        return self._sample(n_samples, given, init, n_steps, random_state)
