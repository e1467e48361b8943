"""Estimators whose model is one undirected machine."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.contrastive import Sampling
from .._core.inference import MeanField, known_cells
from .._core.machine import Machine
from .._core.parameters import Parameters
from .._core.rows import Rows
from .._core.tempering import base_fields, cluster_means
from .._core.units import Units
from .base import Run, draw_seed
from .declaration import estimator, parameter
from .rules import options
from .sampled import SampledModel
from .trained import TrainedModel
from .variances import VarianceModel

_N_ANCHORS = 512
_GAP_STEPS = 20
_MEAN_ROWS = 100_000


@estimator
class MachineModel(SampledModel, TrainedModel, VarianceModel):
    """A machine of which the data fills the first layer, and a label the third.

    `_state` holds those layers' `means`, and `anchors`: states of the other layers, side
    by side, for training rows. Chains start from those.
    """

    hidden_units: str = parameter(
        default="bernoulli",
        rule=options("bernoulli", "rectified", "gaussian"),
        doc="Binary hidden units; Gaussian ones truncated at zero; or Gaussian ones.",
    )

    def _units(self) -> list[Units]:
        """Return the units of each layer."""
        raise NotImplementedError

    def _n_mean_field_steps(self) -> int:
        """Return the steps that infer the hidden layers; 0 where that is exact."""
        return 0

    def _machine(self, xp: Backend) -> Machine:
        return Machine(xp, self._units(), self._parameters().map(xp.asarray))

    def _unscaled_machine(self, xp: Backend) -> Machine:
        """Return the machine for passes upward from rows that no deviation has divided."""
        parameters = self._parameters()
        for log_scale in parameters.log_scales:
            parameters.weights[0] = parameters.weights[0] * np.exp(-log_scale)[:, None]
        return Machine(xp, self._units(), parameters.map(xp.asarray))

    def _note_rows(self, rows: Rows, online: bool) -> float:
        epoch_rows = super()._note_rows(rows, online)
        means = rows.subset(_MEAN_ROWS).column_means()
        old_means = self._state.get("means") if online else None
        if rows.gaps:  # an empty column keeps its mean
            earlier = old_means or [0] * len(means)
            means = [np.where(np.isnan(m), old, m) for m, old in zip(means, earlier, strict=True)]
        if old_means:
            share = min(epoch_rows / self._state["n_rows"], 1)
            means = [old + share * (m - old) for m, old in zip(means, old_means, strict=True)]
        self._remember(means=means)
        return epoch_rows

    def _random_parameters(self, deviations: list[Any], hidden_field: float) -> Parameters:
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

    def _anchored(self, machine: Machine) -> range:
        """Return the layers that the anchors cover."""
        deep = self._n_mean_field_steps() and not machine.couplings
        return machine.layers[1:] if deep else machine.carried

    def _by_layer(self, machine: Machine, anchors: np.ndarray) -> dict[int, np.ndarray]:
        layers = self._anchored(machine)
        edges = pairwise(accumulate((machine.sizes[layer] for layer in layers), initial=0))
        return {layer: anchors[:, slice(*edge)] for layer, edge in zip(layers, edges, strict=True)}

    def _carried(self, machine: Machine, anchors: np.ndarray) -> list[Array]:
        states = self._by_layer(machine, anchors)
        return [machine.xp.asarray(states[layer]) for layer in machine.carried]

    def _layer_means(self, machine: Machine, anchors: np.ndarray) -> list[np.ndarray]:
        means = {
            layer: part.mean(axis=0) for layer, part in self._by_layer(machine, anchors).items()
        }
        means |= dict(zip(machine.even, self._state["means"], strict=False))
        for log_scale in machine.parameters.log_scales:
            means[0] = means[0] * np.exp(-machine.xp.to_numpy(log_scale))
        return [means[layer] for layer in machine.layers]

    def _mean_field(self, machine: Machine, gaps: bool = False) -> MeanField:
        """Return the inference for complete rows, or the longer one for rows with `gaps`."""
        xp, n_steps = machine.xp, self._n_mean_field_steps()
        means = [self._state["means"][0], *map(np.zeros, machine.sizes[1:])]
        if n_steps and "anchors" in self._state:
            means = self._layer_means(machine, self._state["anchors"])
        return MeanField(machine, [*map(xp.asarray, means)], max(n_steps, gaps * _GAP_STEPS, 1))

    def _draw_anchors(self, machine: Machine, run: Run) -> np.ndarray:
        """Sample the anchored layers for some of the training rows."""
        xp, rows, layers = machine.xp, run.rows, self._anchored(machine)

        def draw(visible: Array, *labels: Array) -> np.ndarray:
            for log_scale in machine.parameters.log_scales:
                visible = visible * xp.lib.exp(-log_scale)
            if rows.gaps or self._n_mean_field_steps():
                known = known_cells(xp, visible) if rows.gaps else xp.copy(visible)
                states = self._mean_field(machine, rows.gaps).states(known)
            else:
                states = [visible, xp.zeros(visible.shape[0], machine.sizes[1]), *labels]
            machine.sweep(states, [layer for layer in layers if layer])
            return np.hstack([xp.to_numpy(states[layer]) for layer in layers])

        numbers = rows.some(_N_ANCHORS)
        blocks = xp.row_blocks(len(numbers), 1 + rows.width // 2)
        return np.vstack([draw(*rows.take(numbers[block])) for block in blocks])

    def _draws_data(self) -> bool:
        return False

    def _contrastive(self, kind: Any, parameters: Parameters, run: Run, **settings: Any) -> Any:
        """Return a contrastive objective whose chains start at training rows."""
        machine = Machine(run.rows.xp, self._units(), parameters)
        anchors = self._state.get("anchors")
        anchors = self._draw_anchors(machine, run) if anchors is None else anchors
        follows_batch = self.sampler == "cd" or self.n_chains == "auto"
        n_chains = self.batch_size_ if follows_batch else int(self.n_chains)
        sampling = Sampling(
            self.sampler != "cd",
            self.n_gibbs_steps,
            n_chains,
            self.center,
            self.sparsity_target,
            self._draws_data(),
            run.rows.gaps,
            self._n_mean_field_steps(),
        )
        means = self._layer_means(machine, anchors)
        objective = kind(machine, sampling, [*map(machine.xp.asarray, means)], **settings)
        objective.start_chains(self._carried(machine, anchors[:n_chains]))
        if self.sampler == "pt":
            objective.temper(self._bases(machine, anchors))
        return objective

    def _bases(self, machine: Machine, anchors: np.ndarray) -> list[Array]:
        """Return where tempering starts: the base rates of the data and of its clusters."""
        overall = self._layer_means(machine, anchors)[::2]
        means = cluster_means(machine, overall, self._carried(machine, anchors))
        return base_fields(machine, means, self._state["n_rows"])

    def _store_weights(self, parameters: Parameters) -> None:
        self.components_ = parameters.weights[0].T
        self.intercept_visible_, self.intercept_hidden_ = parameters.biases[:2]

    def _store(self, parameters: Parameters, run: Run) -> None:
        self._store_weights(parameters)
        for log_scale in parameters.log_scales:
            self.variances_ = np.exp(2 * log_scale[: self._n_real()])
        if not hasattr(self, "random_state_"):
            self.random_state_ = np.random.RandomState(self._state["seed"])
        self._remember(cache={})
        few_rows = run.online and run.rows.n_rows < _N_ANCHORS // 16
        if few_rows and len(self._state.get("anchors", ())) == _N_ANCHORS and self.n_iter_ % 4:
            return  # most small chunks need not renew the anchors
        xp = run.rows.xp.spawn(1)
        anchors = self._draw_anchors(Machine(xp, self._units(), parameters.map(xp.asarray)), run)
        anchors = anchors > 0.5 if self._units()[1].n_states(1) == 2 else anchors.astype(np.float32)
        if run.online and "anchors" in self._state:
            anchors = np.concatenate([anchors, self._state["anchors"]])[:_N_ANCHORS]
        self._remember(anchors=anchors)

    def _seed(self, random_state: Any) -> int:
        """Draw a seed for one call: by default the next of the model's own."""
        self._check_fitted()
        return draw_seed(self.random_state_ if random_state is None else random_state)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)
