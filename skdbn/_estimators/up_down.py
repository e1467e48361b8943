"""Fine-tuning a whole belief net by contrastive wake-sleep."""

import math
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from .._backend import Array, Backend
from .._core.belief_net import BeliefNet, UpDown
from .._core.machine import Machine
from .._core.parameters import Parameters
from .._core.rows import Rows
from .._core.training import Objective
from .base import Run
from .declaration import estimator, parameter, parameters_of
from .rules import AUTO, NON_NEGATIVE, integer
from .sampled import SampledModel
from .trained import Metrics, TrainedModel, weight_decay_parameter

RATE_RULE = "'auto' is ``0.03 / sqrt(n_features)``, at most 0.003."


@estimator
class UpDownModel(SampledModel, TrainedModel):
    """Unties `rbms_` into `recognition_rbms_` and `generative_rbms_`, which share the top."""

    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc=f"First step size of Adam in up-down. {RATE_RULE}",
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="Rows per update in up-down. 'auto' is a twentieth of the rows, within 32 to 200.",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="Epochs of up-down. 'auto' makes 2,000 updates, in 5 to 20 epochs.",
    )
    weight_decay: float = weight_decay_parameter()

    def _auto_batch_size(self, n_rows: int) -> int:
        return int(np.clip(n_rows // 20, 32, 200))

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(2000, n_rows, 5, 20)

    def _auto_learning_rate(self, n_inputs: int) -> float:
        return min(0.003, 0.03 / math.sqrt(n_inputs))

    def _initial_parameters(self, run: Run) -> Parameters:
        self.recognition_rbms_ = self.generative_rbms_ = self.rbms_
        return self._parameters()

    def _parameters(self) -> Parameters:
        whole = Parameters([], [])
        for up, down in zip(self.recognition_rbms_[:-1], self.generative_rbms_, strict=False):
            whole.weights += [up.components_.T, down.components_.T]
            whole.biases += [down.intercept_visible_, up.intercept_hidden_]
        top = self.generative_rbms_[-1]._parameters()
        return Parameters(whole.weights + top.weights, whole.biases + top.biases)

    def _net(self, xp: Backend, parameters: Parameters) -> BeliefNet:
        """Return the net whose machines are views of `parameters`."""
        weights, biases = parameters.weights, parameters.biases
        *directed, top = self.rbms_
        recognition, generation = (
            [
                Machine(xp, rbm._units(), Parameters([weights[2 * i + way]], biases[2 * i :][:2]))
                for i, rbm in enumerate(directed)
            ]
            for way in (0, 1)
        )
        rest = Parameters(weights[2 * len(directed) :], biases[2 * len(directed) :])
        return BeliefNet(recognition, generation, Machine(xp, top._units(), rest))

    def _input_factor(self, xp: Backend) -> Array:
        """Return what turns scaled rows into states; Gaussian deviations stay as they are."""
        return xp.asarray(1 / self.rbms_[0]._deviations())

    def _top_rbm(self) -> Any:
        """Return a copy of the top RBM that samples as this estimator says."""
        top = copy(self.generative_rbms_[-1])
        names = {field.name for field in parameters_of(SampledModel)}
        top.set_params(**{name: getattr(self, name) for name in names - {"random_state"}})
        top.batch_size_ = self.batch_size_
        return top

    def _lifted(self, net: BeliefNet, run: Run) -> Run:
        """Return the run as the top RBM sees it."""
        xp, factor = run.rows.xp, self._input_factor(run.rows.xp)
        rows = run.rows.map(lambda X: net.lift(xp.copy(X) * factor), net.top.sizes[0])
        return replace(run, rows=rows)

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        net = self._net(run.rows.xp, parameters)
        top = self._top_rbm()._objective(net.top.parameters, self._lifted(net, run))
        return UpDown(net, parameters, top, self._input_factor(run.rows.xp))

    def _store(self, parameters: Parameters, run: Run) -> None:
        xp = run.rows.xp
        host, net = self._net(xp, parameters), self._net(xp, parameters.map(xp.asarray))
        top = self._top_rbm()
        top._store(host.top.parameters, self._lifted(net, run))
        self.recognition_rbms_, self.generative_rbms_ = (
            [*map(_with_weights, self.rbms_, machines), top] for machines in host[:2]
        )
        for first in (self.recognition_rbms_[0], self.generative_rbms_[0]):
            self._share_inputs(first)

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        xp = probe.xp
        net, factor = self._net(xp, parameters), self._input_factor(xp)

        def error(X: Array) -> Array:
            X = xp.copy(X)
            return ((net.reconstruct(X * factor) / factor - X) ** 2).mean(axis=1)

        sets = {"reconstruction_error": probe, "validation_loss": validation}
        return {name: rows.mean(error) for name, rows in sets.items() if rows is not None}


def _with_weights(rbm: Any, machine: Machine) -> Any:
    changed = copy(rbm)
    changed.components_ = machine.weights[0].T
    changed.intercept_visible_, changed.intercept_hidden_ = machine.biases
    changed._remember(cache={})
    return changed
