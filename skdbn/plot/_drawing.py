"""What the displays share: axes, and grids of images."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._base.estimator import Estimator


def own_estimator(estimator: Any) -> Any:
    """Return a fitted estimator of this package: the one given, or the first in a Pipeline."""
    steps = (
        [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [estimator]
    )
    if not (own := [step for step in steps if isinstance(step, Estimator)]):
        raise ValueError(
            f"Expected an estimator from skdbn, or a Pipeline with one, got {estimator}."
        )
    check_is_fitted(own[0])
    return own[0]


def axes_or_new(ax: Any) -> Any:
    """Return the given Axes, or those of a new figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def checked_shape(n_features: int, image_shape: Sequence[int] | None) -> tuple[int, ...] | None:
    """Check a given shape; without one, take a square if there is one of 4 x 4 or more."""
    if image_shape is None:
        side = math.isqrt(n_features)
        return (side, side) if side >= 4 and side * side == n_features else None
    if len(image_shape) != 2 or math.prod(image_shape) != n_features:
        raise ValueError(
            f"image_shape={image_shape} is not a height and width of {n_features} cells."
        )
    return tuple(image_shape)


def show_tiles(
    ax: Any, rows: np.ndarray, shape: Sequence[int], n_columns: int, **style: Any
) -> Any:
    """Draw rows as images in a grid, where image (i, j) is centered on the point (j, i)."""
    n_rows = -(-len(rows) // n_columns)
    tiles = np.full((n_rows * n_columns, shape[0] + 1, shape[1] + 1), np.nan)
    tiles[: len(rows), :-1, :-1] = rows.reshape(-1, *shape)
    mosaic = np.block([list(line) for line in tiles.reshape(n_rows, n_columns, *tiles.shape[1:])])
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.tick_params(length=0)
    layout = {"extent": (-0.5, n_columns - 0.5, n_rows - 0.5, -0.5), "aspect": shape[0] / shape[1]}
    return ax.imshow(mosaic[:-1, :-1], **{"interpolation": "nearest", **layout, **style})
