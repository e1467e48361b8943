"""Weights that all places of an image share, and hidden units that are pooled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._backend import Array, Backend
from .units import Units

_LARGEST_FIELD = 80  # its exponential still fits single precision


@dataclass(frozen=True)
class Convolution:
    """The shapes of a convolution. Rows are flat images with the channel last.

    Weights have a row for each cell of a filter, and a column for each filter. The hidden units
    are ordered by their pooled block, then by their place in it, and then by their filter.
    All units of a block see one *patch* of the image, so that a pass is one matrix product.
    """

    image_shape: tuple[int, int]
    n_channels: int
    filter_shape: tuple[int, int]
    pool_shape: tuple[int, int]
    n_filters: int

    @property
    def pooled_shape(self) -> tuple[int, int]:
        """The number of blocks down and across; places that fill no block are left out."""
        down, across = np.subtract(self.image_shape, self.filter_shape) + 1
        return int(down) // self.pool_shape[0], int(across) // self.pool_shape[1]

    @property
    def patch_shape(self) -> tuple[int, int]:
        """The height and width of what one block sees."""
        (height, width), (down, across) = self.filter_shape, self.pool_shape
        return height + down - 1, width + across - 1

    @property
    def n_hidden(self) -> int:
        """The number of hidden units."""
        return math.prod([*self.pooled_shape, *self.pool_shape, self.n_filters])

    @property
    def units(self) -> Pooled:
        """The hidden units."""
        return Pooled(math.prod(self.pool_shape), self.n_filters)

    def _placements(self) -> Iterator[tuple]:
        """Yield where the filters of each place in a block lie among the weights of a patch."""
        (height, width), everything = self.filter_shape, slice(None)
        for place, (y, x) in enumerate(np.ndindex(self.pool_shape)):
            yield slice(y, y + height), slice(x, x + width), everything, place

    def _patch_weights(self, xp: Backend, weights: Array) -> Array:
        filters = weights.reshape(*self.filter_shape, self.n_channels, self.n_filters)
        n_places = math.prod(self.pool_shape)
        placed = xp.zeros(*self.patch_shape, self.n_channels, n_places, self.n_filters)
        for placement in self._placements():
            placed[placement] = filters
        return placed.reshape(-1, n_places * self.n_filters)

    def _offsets(self, axis: int) -> Iterator[tuple[int, slice]]:
        """Yield each offset in a patch along an axis, with its pixels over all blocks."""
        step, count = self.pool_shape[axis], self.pooled_shape[axis]
        for offset in range(self.patch_shape[axis]):
            yield offset, slice(offset, offset + step * (count - 1) + 1, step)

    def _patches(self, xp: Backend, rows: Array) -> Array:
        """Return a row for each block of each image."""
        images = xp.copy(rows).reshape(rows.shape[0], self.image_shape[0], -1)
        (height, width), (down, across), n = self.patch_shape, self.pool_shape, self.n_channels
        windows = xp.windows(images, (height, width * n), (down, across * n))
        return xp.copy(windows).reshape(-1, height * width * n)

    def up(self, xp: Backend, visible: Array, weights: Array) -> Array:
        """Return the field that images put on the hidden units, under each filter."""
        fields = self._patches(xp, visible) @ self._patch_weights(xp, weights)
        return fields.reshape(visible.shape[0], self.n_hidden)

    def down(self, xp: Backend, hidden: Array, weights: Array) -> Array:
        """Return the field that hidden states put on the pixels, which is `up` transposed."""
        placed, n_rows = self._patch_weights(xp, weights), len(hidden)
        patches = hidden.reshape(-1, placed.shape[1]) @ placed.T
        patches = patches.reshape(n_rows, *self.pooled_shape, *self.patch_shape, self.n_channels)
        strips = xp.zeros(n_rows, self.image_shape[0], patches.shape[2], *patches.shape[4:])
        for offset, pixels in self._offsets(0):
            strips[:, pixels] += patches[:, :, :, offset]
        images = xp.zeros(n_rows, *self.image_shape, self.n_channels)
        for offset, pixels in self._offsets(1):
            images[:, :, pixels] += strips[:, :, :, offset]
        return images.reshape(n_rows, math.prod(images.shape[1:]))

    def products(self, xp: Backend, visible: Array, hidden: Array) -> Array:
        """Return for each weight the sum of ``v * h`` over all rows and all pairs that share it."""
        patches = self._patches(xp, visible)
        sums = patches.T @ hidden.reshape(len(patches), -1)
        sums = sums.reshape(*self.patch_shape, self.n_channels, -1, self.n_filters)
        total: Array = sum(sums[placement] for placement in self._placements())
        return total.reshape(-1, self.n_filters)


class Pooled(Units):
    """Probabilistic max-pooling: blocks of binary units of which at most one is on.

    ``p(h_i = 1) = exp(f_i) / (1 + sum(exp(f)))`` over the `n_places` units of a block.
    """

    def __init__(self, n_places: int, n_filters: int) -> None:
        self.n_places, self.n_filters = n_places, n_filters

    def blocks(self, x: Array) -> Array:
        """Return a view whose axes are the row, the block, the place in it and the filter."""
        n_blocks = x.shape[1] // (self.n_places * self.n_filters)
        return x.reshape(len(x), n_blocks, self.n_places, self.n_filters)

    def mean(self, xp: Backend, field: Array) -> None:
        xp.lib.clip(field, -_LARGEST_FIELD, _LARGEST_FIELD, out=field)
        odds = self.blocks(xp.lib.exp(field, out=field))
        total = 1 + odds[:, :, :1]
        for place in range(1, self.n_places):
            total += odds[:, :, place : place + 1]
        odds *= 1 / total

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        self.sample_and_mean(xp, xp.copy(field), out)

    def sample_and_mean(self, xp: Backend, field: Array, out: Array) -> None:
        """One uniform number for each block falls into a unit's share, or beyond all of them."""
        self.mean(xp, field)
        shares, drawn = self.blocks(field[: len(out)]), self.blocks(out)
        rest = xp.uniform(*shares[:, :, 0].shape)
        unclaimed = rest >= 0
        for place in range(self.n_places):
            rest -= shares[:, :, place]
            was_unclaimed, unclaimed = unclaimed, rest >= 0
            drawn[:, :, place] = was_unclaimed ^ unclaimed

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        blocks = self.blocks(field)
        top = xp.lib.amax(blocks, axis=2, keepdims=True).clip(min=0)
        odds = xp.lib.exp(blocks - top)
        total = xp.lib.exp(-top) + odds.sum(axis=2, keepdims=True)
        if mean is not None:
            self.blocks(mean)[...] = odds / total
        shares = (top + xp.lib.log(total)) / self.n_places
        return xp.lib.broadcast_to(shares, blocks.shape).reshape(field.shape)

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        off = (1 - self.n_places * mean).clip(min=0)
        return np.log((mean * n_rows + 0.5) / (off * n_rows + 0.5))
