"""An undirected model as a chain of layers, and the one sweep that updates them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._backend import Array, Backend
from .parameters import Parameters
from .units import Units

#: One array of shape (n_rows, layer size) for each layer.
States = Sequence[Array]


class Clamp(NamedTuple):
    """The cells of a layer that are held fixed."""

    values: Array  # zero in the free cells
    free: Array  # 1 in the free cells, 0 in the others


class Machine:
    """A chain of layers, each connected to the next.

    An RBM is the chain v-h and a classification RBM is x-h-y. The odd layers are
    independent given the even ones, and the other way round.
    """

    def __init__(self, xp: Backend, units: Sequence[Units], parameters: Parameters) -> None:
        self.xp = xp
        self.units = units
        self.parameters = parameters
        self.weights = parameters.weights
        self.biases = parameters.biases
        self.sizes = [len(bias) for bias in self.biases]
        self.layers = range(len(units))
        self.even, self.odd = self.layers[::2], self.layers[1::2]

    def on(self, xp: Backend) -> "Machine":
        """Return this machine with another random stream of its device."""
        return Machine(xp, self.units, self.parameters)

    def new_states(self, n_rows: int) -> list[Array]:
        """Make room for the states of `n_rows` rows."""
        return [self.xp.zeros(n_rows, size) for size in self.sizes]

    def field(self, layer: int, states: States, out: Array = None) -> Array:
        """Return what its bias and its neighbors put on each unit of a layer."""
        if layer == 0:
            return self.xp.affine(states[1], self.weights[0].T, self.biases[0], out)
        out = self.xp.affine(states[layer - 1], self.weights[layer - 1], self.biases[layer], out)
        if layer < len(self.weights):
            out += states[layer + 1] @ self.weights[layer].T
        return out

    def mean(self, layer: int, states: States) -> Array:
        """Return the expected state of a layer, given its neighbors."""
        field = self.field(layer, states)
        self.units[layer].mean(self.xp, field)
        return field

    def sample(self, layer: int, states: States) -> Array:
        """Draw the state of a layer, given its neighbors."""
        field = self.field(layer, states)
        self.units[layer].sample(self.xp, field, field)
        return field

    def sweep(
        self,
        states: States,
        layers: Iterable[int] | None = None,
        *,
        sample: bool = True,
        clamps: Mapping[int, Clamp] | None = None,
    ) -> None:
        """Update `layers` in place, by default the even ones and then the odd ones.

        With `sample` this is a step of Gibbs sampling, and without it of mean-field.
        """
        for layer in (*self.even, *self.odd) if layers is None else layers:
            state = self.field(layer, states, out=states[layer])
            if sample:
                self.units[layer].sample(self.xp, state, state)
            else:
                self.units[layer].mean(self.xp, state)
            if clamps and layer in clamps:
                state *= clamps[layer].free
                state += clamps[layer].values

    def free_energy(self, states: States, summed: Sequence[int] = ()) -> Array:
        """Return each row's energy, with the layers of one parity summed out or not."""
        xp, total = self.xp, 0.0
        for layer, units in enumerate(self.units):
            if layer in summed:
                total -= units.log_normalizer(xp, self.field(layer, states)).sum(axis=1)
                continue
            state = states[layer]
            total += units.energy(xp, state) - state @ self.biases[layer]
            if layer > 0 and layer - 1 not in summed:
                total -= ((states[layer - 1] @ self.weights[layer - 1]) * state).sum(axis=1)
        return total
