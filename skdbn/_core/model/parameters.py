"""The numbers that a model learns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from ..._backend import Array, Backend


@dataclass
class Parameters:
    """Weights and biases, or a gradient or a step of the same shapes.

    Once packed, the arrays are views of the vector `flat`, weights first, so that an
    optimizer treats them all with one operation.
    """

    weights: list[Array]
    biases: list[Array]
    #: The log-deviations of a first layer that learns them: one array, or none.
    log_scales: Sequence[Array] = ()
    #: The weights inside each layer, symmetric and with a zero diagonal; or none at all.
    couplings: Sequence[Array] = ()
    #: For correlated Gaussian units in the first layer, their whitening and its inverse.
    whitening: Sequence[Array] = ()
    flat: Array = None

    @property
    def arrays(self) -> list[Array]:
        """All arrays, in the order of `flat`."""
        return [*self.weights, *self.biases, *self.log_scales, *self.couplings, *self.whitening]

    def map(self, convert: Callable[[Array], Array]) -> Self:
        """Return unpacked parameters with each array converted."""
        groups = self.weights, self.biases, self.log_scales, self.couplings, self.whitening
        return type(self)(*([convert(array) for array in group] for group in groups))

    def viewing(self, flat: Array) -> Self:
        """Return parameters of these shapes that are views of `flat`."""
        stop = 0

        def next_view(array: Array) -> Array:
            nonlocal stop
            start, stop = stop, stop + math.prod(array.shape)
            return flat[start:stop].reshape(array.shape)

        views = self.map(next_view)
        views.flat = flat
        return views

    def zeros(self, xp: Backend) -> Self:
        """Return packed zeros of these shapes."""
        return self.viewing(xp.zeros(sum(math.prod(array.shape) for array in self.arrays)))

    def pack(self, xp: Backend) -> Self:
        """Copy host arrays into one vector on the device."""
        packed = self.zeros(xp)
        for view, array in zip(packed.arrays, self.arrays, strict=True):
            xp.assign(view, xp.asarray(array))
        return packed
