"""The room in which a gradient becomes a step, and is taken."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from copy import copy
from typing import Self

from .._backend import Array, Backend
from .parameters import Parameters


class Step:
    """A change to packed `parameters`, with every value written out in `flat`."""

    def __init__(self, xp: Backend, parameters: Parameters) -> None:
        self.xp, self.parameters = xp, parameters
        own = self._shapes().zeros(xp)
        self.weights, self.biases, self.log_scales = own.weights, own.biases, own.log_scales
        self.flat = own.flat

    def _shapes(self) -> Parameters:
        return self.parameters

    @property
    def arrays(self) -> list[Array]:
        """The weights and the biases."""
        return [*self.weights, *self.biases]

    def last(self, n_layers: int) -> Self:
        """Return a view of the part that belongs to a machine at the end of the parameters."""
        part = copy(self)
        part.weights, part.biases = self.weights[1 - n_layers :], self.biases[-n_layers:]
        return part

    def set_weights(self, layer: int, a: Array, b: Array) -> None:
        """Set a layer's weights to ``a.T @ b``. The factors must last until `take`."""
        self.xp.product(a.T, b, self.weights[layer])

    def uncenter(self, offsets: Sequence[Array]) -> None:
        """Turn the biases of states minus `offsets` into those of the states themselves."""
        for layer, change in enumerate(self.weights):
            self.xp.subtract_product(self.biases[layer], change, offsets[layer + 1])
            self.xp.subtract_product(self.biases[layer + 1], change.T, offsets[layer])

    def take(self) -> None:
        """Add the step to the parameters."""
        self.parameters.flat += self.flat

    def in_a_row(self, n_rows: int) -> AbstractContextManager[None]:
        """Enclose steps with factors of up to `n_rows` rows; weights may lag until the end."""
        return nullcontext()


class FactoredStep(Step):
    """A step whose weights stay two factors, since plain SGD need not look at them."""

    def __init__(self, xp: Backend, parameters: Parameters) -> None:
        super().__init__(xp, parameters)
        self._factors: dict[int, tuple[Array, Array]] = {}

    def _shapes(self) -> Parameters:
        return Parameters([], self.parameters.biases, self.parameters.log_scales)

    def set_weights(self, layer: int, a: Array, b: Array) -> None:
        self._factors[layer] = a, b

    def uncenter(self, offsets: Sequence[Array]) -> None:
        for layer, (a, b) in self._factors.items():
            self.xp.subtract_product(self.biases[layer], a.T, b @ offsets[layer + 1])
            self.xp.subtract_product(self.biases[layer + 1], b.T, a @ offsets[layer])

    def take(self) -> None:
        for layer, (a, b) in self._factors.items():
            self.xp.add_product(self.parameters.weights[layer], a, b)
        after_weights = self.parameters.flat[-len(self.flat) :]
        after_weights += self.flat

    @contextmanager
    def in_a_row(self, n_rows: int) -> Iterator[None]:
        weights = self.parameters.weights  # the list that the objective's machines read
        arrays = list(weights)
        with ExitStack() as stack:
            weights[:] = [stack.enter_context(self.xp.deferring(w, n_rows)) for w in arrays]
            try:
                yield
            finally:
                weights[:] = arrays
