"""A fitted stack of RBMs, and the deep belief net that it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from .._backend import Array, Backend, get_backend
from .._core.inference.mean_field import known_cells
from .._core.inference.partition import LogPartition
from .._core.model.belief_net import BeliefNet
from .._core.model.classification import hidden_means
from .._core.model.machine import Machine
from .._data.blockwise import map_rows
from .._data.codec import Codec
from .density import Density, SampleRequest
from .log_z import Annealing, LogZRequest
from .machine import Layer, MachineModel, after, backend_for, layer_histories
from .training import History, Training

_COMPLETION_STEPS = 500


@dataclass(frozen=True)
class StackModel:
    """RBMs, each on the features of the one below. The top one may have a label."""

    codec: Codec
    seed: int
    #: The layers as greedy training left them.
    rbms: list[Layer]
    #: The layers for passes up and down: `rbms`, unless up-down has untied them.
    recognition: list[Layer]
    generative: list[Layer]
    up_down: Training | None = None

    @classmethod
    def tied(cls, codec: Codec, seed: int, rbms: Sequence[Layer]) -> StackModel:
        """Return the stack whose RBMs serve both directions."""
        layers = list(rbms)
        return cls(codec, seed, layers, layers, layers)

    @property
    def sizes(self) -> list[int]:
        """The size of each hidden layer."""
        return [rbm.model_.sizes[0] for rbm in self.rbms]

    @property
    def state_codec(self) -> Codec:
        """The codec that gives what the first weights multiply."""
        return self.recognition[0].model_.state_codec

    @property
    def top(self) -> MachineModel:
        """The top RBM."""
        return self.generative[-1].model_

    def belief_net(self, xp: Backend) -> BeliefNet:
        """Return the net, for the states of the first RBM."""
        up, down = (
            [rbm.model_.machine(xp) for rbm in rbms[:-1]]
            for rbms in (self.recognition, self.generative)
        )
        return BeliefNet(up, down, self.top.machine(xp))

    def _complete_rows(self, xp: Backend, rows: Array) -> Array:
        return self.rbms[0].model_.complete_rows(xp, rows)

    def encode(self, X: Any, device: str) -> np.ndarray:
        """Return the first RBM's states."""
        return self.rbms[0].model_.encode(X, device)

    def features(
        self,
        X: Any,
        device: str,
        layers: range,
        labeled: Callable[[Machine, Array], Array] = hidden_means,
    ) -> np.ndarray:
        """Pass means up, and return some layers. An RBM with a label computes `labeled`."""
        xp, rbms = backend_for(X, device), self.recognition[: layers.stop]
        machines = [rbm.model_.upward(xp, first=n == 0) for n, rbm in enumerate(rbms)]

        def up(machine: Machine, inputs: Array) -> Array:
            return labeled(machine, inputs) if machine.layers[2:] else machine.mean(1, [inputs])

        def lift(xp: Backend, inputs: Array) -> Array:
            outputs = [inputs := up(machine, inputs) for machine in machines]
            return xp.lib.concatenate(outputs, axis=1) if len(layers) > 1 else outputs[-1]

        width = max(machine.sizes[1] for machine in machines)
        return self.codec.map_states(xp, X, lift, after(self._complete_rows, lift), width)

    def reconstruct(self, H: np.ndarray, device: str, height: int) -> Any:
        """Pass means down from the hidden layer of the given height."""
        xp, rbms = backend_for(H, device), self.generative[:height]
        machines = [rbm.model_.downward(xp, first=n == 0) for n, rbm in enumerate(rbms)]

        def descend(xp: Backend, rows: slice) -> Array:
            means = xp.asarray(H[rows])
            for machine in reversed(machines):
                means = machine.mean(0, [None, means])
            return means

        return self.codec.map_to_rows(xp, len(H), descend, max(self.sizes))

    def upward_weights(self) -> list[np.ndarray]:
        """Return the weights into each hidden layer from the one below."""
        return [rbm.model_.parameters.weights[0] for rbm in self.recognition]

    def histories(self) -> dict[str, History]:
        """Return the history of each phase of training."""
        return layer_histories(self.rbms) | {"up-down": (self.up_down or Training()).history}


@dataclass(frozen=True)
class BeliefNetDensity:
    """The distribution of a stack of two or more layers; its methods are those of `Density`."""

    model: StackModel
    annealing: Annealing

    def log_partition(self, request: LogZRequest | None = None) -> LogPartition:
        """Return the top RBM's log Z, which is the net's."""
        return Density(self.model.top, self.annealing).log_partition(request)

    def scores(self, X: Any) -> np.ndarray:
        """Return each row's variational bound, from stratified draws that all rows share."""
        model, sizes, first = self.model, self.model.sizes, self.model.rbms[0].model_
        net = model.belief_net(xp := backend_for(X, self.annealing.device))
        codec = model.generative[0].model_.state_codec
        jacobians = xp.asarray(codec.log_jacobians)
        n_draws = int(np.clip(2**16 // (codec.n_units * sizes[0]), 16, 256))
        rng = np.random.default_rng(model.seed)
        strata = [rng.random((n_draws, size)).argsort(axis=0) for size in sizes[:-1]]
        thresholds = [xp.asarray(logit((s + rng.random(s.shape)) / n_draws)) for s in strata]

        def bound(xp: Backend, states: Array) -> Array:
            return net.bound(xp.copy(states), thresholds) - jacobians.sum()

        def with_gaps(xp: Backend, states: Array) -> Array:
            known, completed = known_cells(xp, states), first.complete(xp, states)
            return net.bound(completed, thresholds, known) - (1 - known.free) @ jacobians

        bounds = codec.map_states(xp, X, bound, with_gaps, 2 * max(codec.n_units, *sizes))
        return bounds - self.log_partition().value

    def sample(self, request: SampleRequest) -> Any:
        """Draw from the top RBM and then downward; or, around given cells, by Metropolis."""
        first, n_samples, init = self.model.generative[0].model_, request.n_samples, request.init
        xp = get_backend(self.annealing.device, np.float32, (request.seed, 1))
        net, codec = self.model.belief_net(xp), first.state_codec
        width = max(codec.n_units, *self.model.sizes)
        n_steps = _COMPLETION_STEPS if request.n_steps == "auto" else int(request.n_steps)

        def start(xp: Backend, rows: slice) -> Array:
            mean = first.anchors.means[0]
            return xp.asarray(mean if init is None else codec.scaling.apply(init[rows]))

        def complete(xp: Backend, rows: slice) -> Array:
            clamps = request.clamps(xp, codec, rows)
            states = clamps[0].values + clamps[0].free * start(xp, rows)
            net.on(xp).complete(states, clamps, n_steps)
            return states

        def lift(xp: Backend, rows: slice) -> Array:
            return net.on(xp).sample_up(start(xp, rows))[-1]

        def descend(xp: Backend, rows: slice) -> Array:
            return net.on(xp).sample_down(xp.asarray(drawn[rows]))[0]

        if request.given is not None:
            return request.table(codec, map_rows(xp, complete, n_samples, width))
        lifted = None if init is None else map_rows(xp.spawn(0, 0), lift, n_samples, width)
        drawn = Density(self.model.top, self.annealing).sample_states(request._replace(init=lifted))
        return request.table(codec, map_rows(xp, descend, n_samples, width))


def density_of(stack: StackModel, annealing: Annealing) -> Density | BeliefNetDensity:
    """Return the distribution of a stack of any height."""
    return BeliefNetDensity(stack, annealing) if stack.rbms[1:] else Density(stack.top, annealing)
