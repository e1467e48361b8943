"""An undirected model as a chain of layers, and the one sweep that updates them."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

import numpy as np

from ..._backend import Array, Backend
from .clamp import Clamp
from .correlated import Correlated
from .parameters import Parameters
from .units import Units

#: One array of shape (n_rows, layer size) for each layer.
States = Sequence[Array]
_GROUP_UNITS = 32


class Machine:
    """A chain of layers, each connected to the next.

    An RBM is the chain v-h, a classification RBM x-h-y and a DBM v-h1-h2. The odd layers
    are independent given the even ones, and the other way round. So are the units of a
    layer, unless there are `couplings` between them.
    """

    #: The inverse temperature.
    beta: Array = 1.0

    def __init__(self, xp: Backend, units: Sequence[Units], parameters: Parameters) -> None:
        self.xp = xp
        self.units = units
        if parameters.whitening:
            self.units = [units[0].with_real(Correlated(xp, *parameters.whitening)), *units[1:]]
        self.parameters = parameters
        self.weights = parameters.weights
        self.biases = parameters.biases
        self.couplings = parameters.couplings
        self.sizes = [bias.shape[-1] for bias in self.biases]
        self.layers = range(len(units))
        self.even, self.odd = self.layers[::2], self.layers[1::2]
        #: The layers that a Gibbs chain must remember from one sweep to the next.
        self.carried = self.layers if self.couplings else self.odd

    def on(self, xp: Backend) -> Machine:
        """Return this machine with another random stream of its device."""
        return self if xp is self.xp else Machine(xp, self.units, self.parameters)

    def given(self, visible: Array) -> Machine:
        """Return the layers above the first, whose field becomes a bias for each row."""
        biases = [self.parameters.up(self.xp, 0, visible, self.biases[1]), *self.biases[2:]]
        rest = Parameters(self.weights[1:], biases, couplings=self.couplings[1:])
        return Machine(self.xp, self.units[1:], rest)

    def new_states(self, n_rows: int, visible: bool = True) -> list[Array]:
        """Make room for the states of `n_rows` rows, with or without the first layer's."""
        first = self.xp.zeros(n_rows, self.sizes[0]) if visible else None
        return [first, *(self.xp.zeros(n_rows, size) for size in self.sizes[1:])]

    def with_carried(self, states: States, carried: States) -> list[Array]:
        """Return `states` with other arrays for the `carried` layers."""
        replaced = dict(zip(self.carried, carried, strict=True))
        return [replaced.get(layer, state) for layer, state in enumerate(states)]

    def field(self, layer: int, states: States, out: Array = None) -> Array:
        """Return what its bias and the neighboring layers put on each unit of a layer.

        In an RBM that is ``b + v @ W`` on the hidden units, and ``a + h @ W.T`` on the visible.
        """
        if not self.weights:
            return self.xp.lib.add(self.biases[0], 0, out=out)
        if layer == 0:
            return self.parameters.down(self.xp, states[1], out)
        out = self.parameters.up(self.xp, layer - 1, states[layer - 1], self.biases[layer], out)
        if layer < len(self.weights):
            self.xp.add_product(out, states[layer + 1].T, self.weights[layer].T)
        return out

    def local_field(self, layer: int, states: States) -> Array:
        """Return the `field`, with what the units of the layer put on each other."""
        field = self.field(layer, states)
        return field + states[layer] @ self.couplings[layer] if self.couplings else field

    def mean(self, layer: int, states: States) -> Array:
        """Return the expected state of a layer, given its neighbors.

        For the binary hidden units of an RBM, ``p(h = 1 | v) = sigmoid(b + v @ W)``.
        """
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
            clamp = clamps.get(layer) if clamps else None
            if self.couplings:
                self._update_in_turn(layer, states, sample, clamp)
            else:
                self._update(layer, self.field(layer, states, out=states[layer]), sample, clamp)

    def _update(self, layer: int, field: Array, sample: bool, clamp: Clamp | None) -> None:
        """Replace the field on independent units by their state."""
        if sample:
            self.units[layer].sample(self.xp, field, field)
        else:
            self.units[layer].mean(self.xp, field)
        if clamp:
            clamp.apply(field)

    def _update_in_turn(
        self, layer: int, states: States, sample: bool, clamp: Clamp | None
    ) -> None:
        """Update one unit after another. One product gives a group the field of all others."""
        xp, fields, state = self.xp, self.field(layer, states), states[layer]
        couplings = self.couplings[layer]
        if clamp:
            clamp.apply(state)
        for first in range(0, len(couplings), _GROUP_UNITS):
            group = slice(first, first + _GROUP_UNITS)
            own, inner = xp.copy(state[:, group].T), xp.copy(couplings[group, group])
            outer = (state @ couplings[:, group] - own.T @ inner) * self.beta + fields[:, group]
            for number, rest in enumerate(xp.copy(outer.T)[:, :, None]):
                field = (inner[number] @ own)[:, None] * self.beta + rest
                unit = np.s_[:, first + number : first + number + 1]
                self._update(layer, field, sample, clamp and clamp.map(itemgetter(unit)))
                own[number] = field[:, 0]
            state[:, group] = own.T

    def coupling_energy(self, states: States) -> Array:
        """Return each row's energy from the pairs of units inside the layers."""
        pairs = zip(states, self.couplings, strict=False)
        return -0.5 * sum(((state @ weights) * state).sum(axis=1) for state, weights in pairs)

    def _own_energy(self, layer: int, state: Array) -> Array:
        return self.units[layer].energy(self.xp, state) - state @ self.biases[layer]

    def energy(self, states: States) -> Array:
        """Return each row's energy; in an RBM, ``U(v) + U(h) - v @ a - h @ b - v @ W @ h``.

        U is the units' own energy: 0 for binary units, and half the square for Gaussian ones.
        """
        total = sum(self._own_energy(layer, states[layer]) for layer in self.layers)
        for layer, bias in enumerate(self.biases[1:]):
            from_below = self.parameters.up(self.xp, layer, states[layer], 0 * bias)
            total -= (from_below * states[layer + 1]).sum(axis=1)
        return total + self.coupling_energy(states)

    def free_energy(self, states: States, summed: Sequence[int]) -> Array:
        """Return ``-log(sum(exp(-energy)))`` over the `summed` layers: one parity, or none.

        In a binary RBM, ``F(v) = -v @ a - sum(log(1 + exp(b + v @ W)))``.
        """
        if not summed:
            return self.energy(states)
        kept = [layer for layer in self.layers if layer not in summed]
        total: Array = sum(self._own_energy(layer, states[layer]) for layer in kept)
        for layer in summed:
            field = self.field(layer, states)
            total -= self.units[layer].log_normalizer(self.xp, field).sum(axis=1)
        return total
