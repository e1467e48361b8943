"""The deep belief net: an undirected machine on top of directed layers."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

from ..._backend import Array, Backend
from .clamp import Clamp
from .machine import Machine, States
from .parameters import Parameters
from .units import Units


class BeliefNet(NamedTuple):
    """Each directed layer is two RBMs: one that is only used upward, and one downward."""

    recognition: Sequence[Machine]
    generation: Sequence[Machine]
    top: Machine

    @classmethod
    def viewing(cls, xp: Backend, units: Sequence[Sequence[Units]], whole: Parameters) -> BeliefNet:
        """Return the net whose machines, of these `units`, are views of what `join` returned."""
        *directed, top_units = units
        recognition, generation = (
            [
                Machine(xp, pair, Parameters([whole.weights[i + way]], whole.biases[i : i + 2]))
                for i, pair in zip(count(0, 2), directed)
            ]
            for way in (0, 1)
        )
        start = 2 * len(directed)
        top = Machine(xp, top_units, Parameters(whole.weights[start:], whole.biases[start:]))
        return cls(recognition, generation, top)

    def join(self) -> Parameters:
        """Return each directed layer's weights up and down and its biases, then the top's."""
        whole = Parameters([], [])
        for up, down in zip(self.recognition, self.generation, strict=True):
            whole.weights += [up.weights[0], down.weights[0]]
            whole.biases += [down.biases[0], up.biases[1]]
        return Parameters(whole.weights + self.top.weights, whole.biases + self.top.biases)

    def on(self, xp: Backend) -> BeliefNet:
        """Return this net with another random stream of its device."""
        up, down = ([machine.on(xp) for machine in machines] for machines in self[:2])
        return BeliefNet(up, down, self.top.on(xp))

    def lift(self, inputs: Array) -> Array:
        """Pass means up to the top machine's first layer."""
        for machine in self.recognition:
            inputs = machine.mean(1, [inputs])
        return inputs

    def reconstruct(self, inputs: Array) -> Array:
        """Pass means up the directed layers, and down again."""
        state = self.lift(inputs)
        for machine in reversed(self.generation):
            state = machine.mean(0, [None, state])
        return state

    def sample_up(self, inputs: Array) -> list[Array]:
        """Return the inputs, and a draw of each layer up to the top machine's first."""
        states = [inputs]
        for machine in self.recognition:
            states.append(machine.sample(1, [states[-1]]))
        return states

    def sample_down(self, state: Array) -> list[Array]:
        """Return a draw of each layer below the top machine's first, then its `state`."""
        states = [state]
        for machine in reversed(self.generation):
            states.insert(0, machine.sample(0, [None, states[0]]))
        return states

    def log_ratio(self, states: States, labels: States = (), known: Clamp | None = None) -> Array:
        """Return ``log p(states) + log Z - log q(states | inputs)``.

        Its mean under the recognition model q, less log Z, bounds log p(inputs) from below.
        With `known`, only those cells of the inputs count.
        """
        xp, total = self.top.xp, -self.top.free_energy([states[-1], None, *labels], self.top.odd)
        for layer, (up, down) in enumerate(zip(self.recognition, self.generation, strict=True)):
            pair = states[layer : layer + 2]
            total += up.units[1].loss(xp, up.field(1, pair), pair[1])
            field = down.field(0, pair)
            if layer == 0 and known:
                pair = [known.values]
                total += (down.units[0].log_normalizer(xp, field) * known.free).sum(axis=1)
            total -= down.units[0].loss(xp, field, pair[0])
        return total

    def bound(
        self, inputs: Array, thresholds: Sequence[Array], known: Clamp | None = None
    ) -> Array:
        """Return the mean `log_ratio` over draws that all rows share.

        `thresholds` holds, for each binary layer, one row of logistic noise per draw.
        """
        xp, total = self.top.xp, 0.0
        for draw in zip(*thresholds, strict=True):
            states = [inputs]
            for machine, threshold in zip(self.recognition, draw, strict=True):
                field = machine.field(1, [states[-1]])
                xp.assign(field, field > threshold)
                states.append(field)
            total += self.log_ratio(states, known=known)
        return total / len(thresholds[0])

    def complete(self, inputs: Array, clamps: Mapping[int, Clamp], n_steps: int) -> None:
        """Redraw the free cells of `inputs`, which `clamps` holds as layer 0.

        The recognition model proposes all hidden layers at once, a Metropolis test makes
        that exact, and the free cells follow. Layer 2 of `clamps` is the top's label.
        """
        xp, top = self.top.xp, self.top
        states, top_states = self.sample_up(inputs), top.new_states(len(inputs))
        top_states[0], labels = states[-1], top_states[2:]

        def step() -> None:
            if labels:
                top.sweep(top_states, [1, 2], clamps=clamps)
            proposal = self.sample_up(inputs)
            gain = self.log_ratio(proposal, labels) - self.log_ratio(states, labels)
            accepted = xp.lib.log(1 - xp.uniform(len(inputs), 1)) <= gain[:, None]
            for state, proposed in zip(states[1:], proposal[1:], strict=True):
                state += accepted * (proposed - state)
            self.generation[0].sweep(states, [0], clamps=clamps)

        replay = xp.replayable(step)
        for _ in range(n_steps):
            replay()
