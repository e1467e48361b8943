"""The room in which a gradient becomes a step, and is taken."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Self

from ..._backend import Array, Backend
from ..model.parameters import Parameters


class Step:
    """A change to packed `parameters`, with every value written out in `flat`."""

    def __init__(self, xp: Backend, parameters: Parameters) -> None:
        self.xp, self.parameters = xp, parameters
        own = parameters.zeros(xp)
        self.weights, self.biases, self.log_scales = own.weights, own.biases, own.log_scales
        self.couplings, self.whitening, self.flat = own.couplings, own.whitening, own.flat

    @property
    def arrays(self) -> list[Array]:
        """The weights and the biases."""
        return [*self.weights, *self.biases]

    def last(self, n_layers: int) -> Self:
        """Return a view of the part that belongs to a machine at the end of the parameters."""
        part = copy(self)
        part.weights, part.biases = self.weights[1 - n_layers :], self.biases[-n_layers:]
        return part

    def of_layers(self, layers: Sequence[int]) -> Self:
        """Return a view of the part that belongs to some layers of a net."""
        part = copy(self)
        part.weights, part.biases = ([x[n] for n in layers] for x in (self.weights, self.biases))
        return part

    def set_weights(self, layer: int, a: Array, b: Array) -> None:
        """Set a layer's weights to ``a.T @ b``."""
        self.xp.product(a.T, b, self.weights[layer])

    def set_statistics(self, states: Sequence[Array], shares: Array) -> None:
        """Set a machine's step to a weighted sum over rows, whose odd `states` are weighted."""
        for layer, (state, bias) in enumerate(zip(states, self.biases, strict=True)):
            if layer % 2:
                self.xp.lib.sum(state, axis=0, out=bias)
            else:
                self.xp.product(state.T, shares, bias)
        for layer, (below, above) in enumerate(pairwise(states)):
            self.set_weights(layer, below, above)

    def uncenter(self, offsets: Sequence[Array]) -> None:
        """Turn the biases of states minus `offsets` into those of the states themselves."""
        for layer, (below, above) in enumerate(pairwise(offsets)):
            self.xp.add_vector_product(self.biases[layer], self.weights[layer], above, -1)
            self.xp.add_vector_product(self.biases[layer + 1], self.weights[layer].T, below, -1)

    def take(self) -> None:
        """Add the step to the parameters."""
        self.parameters.flat += self.flat


class FactoredStep(Step):
    """A machine's step that stays in its rows, since plain SGD need not look at it."""

    def __init__(self, xp: Backend, parameters: Parameters) -> None:
        self.xp, self.parameters = xp, parameters
        self.biases, self.flat = parameters.biases, None  # so additions take effect at once
        self._offsets: Sequence[Array] = ()

    def set_statistics(self, states: Sequence[Array], shares: Array) -> None:
        self._states, self._shares = states, shares

    def uncenter(self, offsets: Sequence[Array]) -> None:
        self._offsets = offsets

    def _move_bias(self, layer: int) -> None:
        xp, states = self.xp, self._states
        row_weights: Array = self._shares
        if layer % 2:
            row_weights = 1.0 if self._offsets else xp.lib.ones_like(row_weights)
        for neighbor in (layer - 1, layer + 1):
            if 0 <= neighbor < len(self._offsets):
                row_weights = row_weights - states[neighbor] @ self._offsets[neighbor]
        xp.add_vector_product(self.biases[layer], states[layer].T, row_weights, 1)

    def _move_weights(self, layer: int) -> None:
        self.xp.add_product(self.parameters.weights[layer], *self._states[layer : layer + 2])

    def take(self) -> None:
        parts = [partial(self._move_bias, 0)]
        for layer in range(1, len(self.biases)):
            parts += partial(self._move_weights, layer - 1), partial(self._move_bias, layer)
        self.xp.in_any_order(*parts)
