"""The display of weights."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from matplotlib.ticker import MaxNLocator

from .._base.rules import integer
from .._data.description import unit_names
from ._drawing import axes_or_new, checked_shape, own_estimator, show_tiles


class FiltersDisplay:
    """The weights of a hidden layer's units, projected onto the input.

    Parameters
    ----------
    filters : ndarray of shape (n_filters, n_inputs)
    image_shape : (height, width), default=None
        None takes a square if the inputs form one, and otherwise draws a row for each filter.
    feature_names : sequence of str, default=None
        Labels for the inputs of filters that are not images.

    Attributes
    ----------
    im_ : matplotlib AxesImage
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        filters: np.ndarray,
        *,
        image_shape: Sequence[int] | None = None,
        feature_names: Sequence[str] | None = None,
    ) -> None:
        self.filters, self.image_shape, self.feature_names = filters, image_shape, feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        layer: int = 0,
        n_filters: int = 64,
        image_shape: Sequence[int] | None = None,
        ax: Any = None,
        **style: Any,
    ) -> Self:
        """Draw the first `n_filters` units of a `layer`, by the product of the weights up to it.

        Of a ``Pipeline``, it draws the first estimator from skdbn.
        """
        estimator = own_estimator(estimator)
        integer(1).check("n_filters", n_filters)
        matrices = estimator.model_.upward_weights()
        if layer not in range(-len(matrices), len(matrices)):
            raise ValueError(f"layer={layer!r} is not one of the {len(matrices)} hidden layers.")
        filters = reduce(np.matmul, matrices[: layer % len(matrices) + 1]).T[:n_filters]
        if shapes := getattr(estimator.model_, "convolution", None):  # channels go side by side
            filters = filters.reshape(-1, *shapes.filter_shape, shapes.n_channels).swapaxes(2, 3)
            image_shape = shapes.filter_shape[0], shapes.n_channels * shapes.filter_shape[1]
            filters = filters.reshape(len(filters), -1)
        display = cls(
            filters, image_shape=image_shape, feature_names=unit_names(estimator.model_.codec)
        )
        return display.plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw each filter on a scale of its own, red for positive; `style` goes to imshow."""
        shape = checked_shape(self.filters.shape[1], self.image_shape)
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        scaled = self.filters / abs(self.filters).max(axis=1, keepdims=True).clip(min=1e-30)
        style = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1, **style}
        if shape:
            self.im_ = show_tiles(ax, scaled, shape, math.ceil(math.sqrt(len(scaled))), **style)
            return self
        self.im_ = ax.imshow(scaled, **{"aspect": "auto", "interpolation": "nearest", **style})
        self.figure_.colorbar(self.im_, ax=ax, label="weight over its unit's largest")
        ax.set_ylabel("hidden unit")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        if self.feature_names is not None and len(self.feature_names) <= 50:
            ax.set_xticks(range(len(self.feature_names)), self.feature_names, rotation=90)
        return self
