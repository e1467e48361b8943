"""Estimators whose model is one undirected machine with one hidden layer."""

from typing import Any

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.contrastive import Sampling
from .._core.machine import Machine
from .._core.parameters import Parameters
from .._core.rows import Rows
from .._core.tempering import base_fields, cluster_means
from .._core.units import Units
from .base import BaseModel, Run, draw_seed
from .declaration import estimator, parameter
from .rules import AUTO, FLAG, FRACTION, NONE, integer, options
from .trained import TrainedModel

_N_ANCHORS = 512


@estimator
class SampledModel(BaseModel):
    """The parameters of training by sampling."""

    sampler: str = parameter(
        default="pcd",
        rule=options("cd", "pcd", "pt"),
        doc="""Where the model's samples come from: chains that restart at each batch
        (contrastive divergence), persistent chains, or persistent chains with parallel
        tempering over 10 temperatures, at about five times the cost.""",
    )
    n_gibbs_steps: int = parameter(default=1, rule=integer(1), doc="Gibbs steps per update.")
    n_chains: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="Number of persistent chains. 'auto' is the batch size, as it always is for 'cd'.",
    )
    center: bool = parameter(
        default=True,
        rule=FLAG,
        doc="Take the gradient in units whose means are subtracted, which learns faster.",
    )
    average: bool = parameter(
        default=True,
        rule=FLAG,
        doc="Keep a running average of the weights, over about the last tenth of training.",
    )
    sparsity_target: float | None = parameter(
        default=None,
        rule=FRACTION | NONE,
        doc="Mean activity towards which each hidden unit's bias is pulled.",
    )


@estimator
class MachineModel(SampledModel, TrainedModel):
    """A machine whose even layers the data fills.

    `_state` holds those layers' `means`, and `anchors`: hidden states of training
    rows, from which chains start.
    """

    hidden_units: str = parameter(
        default="bernoulli",
        rule=options("bernoulli", "rectified", "gaussian"),
        doc="Binary hidden units; Gaussian ones truncated at zero; or Gaussian ones.",
    )

    def _units(self) -> list[Units]:
        """Return the units of each layer."""
        raise NotImplementedError

    def _machine(self, xp: Backend) -> Machine:
        return Machine(xp, self._units(), self._parameters().map(xp.asarray))

    def _unscaled_machine(self, xp: Backend) -> Machine:
        """Return the machine for passes upward from rows that no deviation has divided."""
        parameters = self._parameters()
        for log_scale in parameters.log_scales:
            parameters.weights = [parameters.weights[0] * np.exp(-log_scale)[:, None]]
        return Machine(xp, self._units(), parameters.map(xp.asarray))

    def _note_rows(self, rows: Rows, online: bool) -> float:
        epoch_rows = super()._note_rows(rows, online)
        means = rows.column_means()
        if online and "means" in self._state:
            share = min(epoch_rows / self._state["n_rows"], 1)
            old_means = self._state["means"]
            means = [old + share * (new - old) for old, new in zip(old_means, means, strict=True)]
        self._remember(means=means)
        return epoch_rows

    def _random_parameters(self, deviations: list[float], hidden_field: float) -> Parameters:
        """Return random weights to each even layer, and biases that give the right means."""
        rng = np.random.default_rng(self._state["seed"])
        units, n_rows = self._units(), self._state["n_rows"]
        hidden_bias = np.full(self.n_components, hidden_field, float)
        if self.sparsity_target is not None:
            hidden_bias[:] = units[1].field_for(np.array([self.sparsity_target]), 1e6)
        activity = hidden_bias.copy()
        units[1].mean(get_backend("cpu", float), activity)
        weights, biases = [], []
        for kind, mean, deviation in zip(units[::2], self._state["means"], deviations, strict=True):
            weights.append(rng.normal(0, deviation, (len(mean), self.n_components)))
            biases.append(kind.field_for(mean, n_rows) - weights[-1] @ activity)
            hidden_bias -= mean @ weights[-1]
        biases.insert(1, hidden_bias)
        return Parameters([weights[0], *(above.T for above in weights[1:])], biases)

    def _hidden_states(self, machine: Machine, run: Run) -> np.ndarray:
        """Sample the hidden layer for some of the training rows."""
        states: list[Array] = machine.new_states(0)
        states[::2] = run.rows.take(
            run.rows.draw(np.random.default_rng(0), min(run.rows.n_rows, _N_ANCHORS))
        )
        for log_scale in machine.parameters.log_scales:
            states[0] = states[0] * machine.xp.lib.exp(-log_scale)
        return machine.xp.to_numpy(machine.sample(1, states))

    def _draws_data(self) -> bool:
        return False

    def _contrastive(self, kind: Any, parameters: Parameters, run: Run, **settings: Any) -> Any:
        """Return a contrastive objective whose chains start at training rows."""
        machine = Machine(run.rows.xp, self._units(), parameters)
        anchors = self._state.get("anchors")
        anchors = self._hidden_states(machine, run) if anchors is None else anchors
        follows_batch = self.sampler == "cd" or self.n_chains == "auto"
        n_chains = self.batch_size_ if follows_batch else int(self.n_chains)
        sampling = Sampling(
            self.sampler != "cd",
            self.n_gibbs_steps,
            n_chains,
            self.center,
            self.sparsity_target,
            self._draws_data(),
        )
        means = list(self._state["means"])
        means.insert(1, anchors.mean(axis=0))
        objective = kind(machine, sampling, [*map(machine.xp.asarray, means)], **settings)
        objective.start_chains([machine.xp.asarray(anchors[:n_chains])])
        if self.sampler == "pt":
            objective.temper(self._bases(machine, anchors), self.n_gibbs_steps)
        return objective

    def _bases(self, machine: Machine, anchors: np.ndarray) -> list[Array]:
        """Return where tempering starts: the base rates of the data and of its clusters."""
        means = cluster_means(machine, self._state["means"], [machine.xp.asarray(anchors)])
        return base_fields(machine, means, self._state["n_rows"])

    def _store(self, parameters: Parameters, run: Run) -> None:
        self.components_ = parameters.weights[0].T
        self.intercept_visible_, self.intercept_hidden_ = parameters.biases[:2]
        if not hasattr(self, "random_state_"):
            self.random_state_ = np.random.RandomState(self._state["seed"])
        xp = run.rows.xp.spawn(1)
        anchors = self._hidden_states(Machine(xp, self._units(), parameters.map(xp.asarray)), run)
        anchors = anchors.astype(bool if self._units()[1].bounded else np.float32)
        if run.online and "anchors" in self._state:
            anchors = np.concatenate([anchors, self._state["anchors"]])[:_N_ANCHORS]
        self._remember(anchors=anchors, cache={})

    def _seed(self, random_state: Any) -> int:
        """Draw a seed for one call: by default the next of the model's own."""
        self._check_fitted()
        return draw_seed(self.random_state_ if random_state is None else random_state)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
