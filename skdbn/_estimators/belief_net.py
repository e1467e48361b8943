"""Sampling from a fitted belief net."""

from copy import copy
from typing import Any

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.belief_net import BeliefNet
from .blockwise import map_rows
from .deep import DeepModel
from .rules import AUTO, integer

_COMPLETION_STEPS = 500


class BeliefNetModel(DeepModel):
    """A stack in `recognition_rbms_` and `generative_rbms_`, which share their top RBM."""

    def _top(self) -> Any:
        """Return the top RBM, on this estimator's device."""
        self._check_fitted()
        return copy(self.generative_rbms_[-1]).set_params(device=self.device)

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
        width = max(self.n_features_in_, *self._fitted_sizes())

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
