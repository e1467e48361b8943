"""The numbers that a model learns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from ..._backend import Array, Backend
from .convolution import Convolution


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
    #: How the first weights are shared, if they are.
    convolution: Convolution | None = None
    flat: Array = None

    @property
    def arrays(self) -> list[Array]:
        """All arrays, in the order of `flat`."""
        return [*self.weights, *self.biases, *self.log_scales, *self.couplings, *self.whitening]

    def map(self, convert: Callable[[Array], Array]) -> Self:
        """Return unpacked parameters with each array converted."""
        groups = self.weights, self.biases, self.log_scales, self.couplings, self.whitening
        weights, biases, scales, couplings, whitening = ([*map(convert, g)] for g in groups)
        return type(self)(weights, biases, scales, couplings, whitening, self.convolution)

    def up(self, xp: Backend, layer: int, state: Array, bias: Array, out: Array = None) -> Array:
        """Return `bias` plus what a layer's state puts on the layer above."""
        if self.convolution is None:
            return xp.affine(state, self.weights[layer], bias, out)
        field = self.convolution.up(xp, state, self.weights[layer])
        return xp.lib.add(field, bias, out=field if out is None else out)

    def down(self, xp: Backend, state: Array, out: Array = None) -> Array:
        """Return the field on the first layer, given the state of the second."""
        if self.convolution is None:
            return xp.affine(state, self.weights[0].T, self.biases[0], out)
        field = self.convolution.down(xp, state, self.weights[0])
        return xp.lib.add(field, self.biases[0], out=out)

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
