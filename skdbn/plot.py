"""Pictures of fitted models, as scikit-learn's Display classes. They need matplotlib."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.decomposition import PCA
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ._estimators.rules import integer, options

__all__ = ["CodesDisplay", "FiltersDisplay", "SamplesDisplay", "TrainingDisplay"]


def _axes(ax: Any) -> Any:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _image_shape(n_features: int, image_shape: Sequence[int] | None) -> tuple[int, ...] | None:
    """Check a given shape; without one, take a square if there is one of 4 x 4 or more."""
    if image_shape is None:
        side = math.isqrt(n_features)
        return (side, side) if side >= 4 and side * side == n_features else None
    if len(image_shape) != 2 or math.prod(image_shape) != n_features:
        raise ValueError(
            f"image_shape={image_shape} is not a height and width of {n_features} cells."
        )
    return tuple(image_shape)


def _show_tiles(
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


def _pixels(rows: Any) -> np.ndarray:
    return np.asarray(rows.toarray() if issparse(rows) else rows, float)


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
        """Draw the first `n_filters` units of a `layer`, by the product of the weights up to it."""
        check_is_fitted(estimator)
        integer(1).check("n_filters", n_filters)
        matrices = estimator._upward_weights()
        if layer not in range(-len(matrices), len(matrices)):
            raise ValueError(f"layer={layer!r} is not one of the {len(matrices)} hidden layers.")
        filters = reduce(np.matmul, matrices[: layer % len(matrices) + 1]).T[:n_filters]
        display = cls(filters, image_shape=image_shape, feature_names=estimator._unit_names())
        return display.plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw each filter on a scale of its own, red for positive; `style` goes to imshow."""
        shape = _image_shape(self.filters.shape[1], self.image_shape)
        self.ax_ = ax = _axes(ax)
        self.figure_ = ax.figure
        scaled = self.filters / abs(self.filters).max(axis=1, keepdims=True).clip(min=1e-30)
        style = {"cmap": "RdBu_r", "vmin": -1, "vmax": 1, **style}
        if shape:
            self.im_ = _show_tiles(ax, scaled, shape, math.ceil(math.sqrt(len(scaled))), **style)
            return self
        self.im_ = ax.imshow(scaled, **{"aspect": "auto", "interpolation": "nearest", **style})
        ax.set_ylabel("hidden unit")
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        if self.feature_names is not None and len(self.feature_names) <= 50:
            ax.set_xticks(range(len(self.feature_names)), self.feature_names, rotation=90)
        return self


class SamplesDisplay:
    """Rows of pixels as a grid of images.

    Parameters
    ----------
    samples : ndarray of shape (n_lines, n_columns, n_features)
        The images of each line of the grid. NaN cells stay blank.
    image_shape : (height, width), default=None
        None takes a square.
    line_names : sequence of str, default=()
        Labels for the lines.

    Attributes
    ----------
    im_ : matplotlib AxesImage
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self,
        samples: np.ndarray,
        *,
        image_shape: Sequence[int] | None = None,
        line_names: Sequence[str] = (),
    ) -> None:
        self.samples, self.image_shape = samples, image_shape
        self.line_names = line_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        kind: str = "auto",
        n_samples: int = 8,
        n_lines: int = 5,
        n_steps: int = 20,
        image_shape: Sequence[int] | None = None,
        random_state: Any = None,
        ax: Any = None,
        **style: Any,
    ) -> Self:
        """Draw what a model generates.

        Parameters
        ----------
        estimator : fitted estimator
        X : array-like of shape (n_rows, n_features), default=None
            Its first `n_samples` rows are reconstructed, or start the chains.
        kind : {'auto', 'samples', 'chain', 'reconstructions'}, default='auto'
            Independent samples; a Gibbs chain in each column, over time; or originals above
            their reconstructions. 'auto' is 'reconstructions' with `X`, and else 'samples'.
        n_samples, n_lines : int, default=8 and 5
            Columns of the grid, and its lines for samples and chains.
        n_steps : int, default=20
            Gibbs steps from one line of a chain to the next.
        image_shape : (height, width), default=None
        random_state : int, RandomState or None, default=None
        ax : matplotlib Axes, default=None
        **style
            Passed to imshow.

        Returns
        -------
        display : SamplesDisplay
        """
        options("auto", "samples", "chain", "reconstructions").check("kind", kind)
        for name, value in {"n_samples": n_samples, "n_lines": n_lines}.items():
            integer(1).check(name, value)
        rng, names = check_random_state(random_state), []
        if kind == "samples" or (kind == "auto" and X is None):
            lines = np.split(
                _pixels(estimator.sample(n_samples * n_lines, random_state=rng)), n_lines
            )
        elif kind == "chain":
            lines = [estimator.sample(n_samples, random_state=rng) if X is None else X[:n_samples]]
            for _ in range(n_lines - 1):
                lines.append(estimator.sample(init=lines[-1], n_steps=n_steps, random_state=rng))
            names = [f"step {line * n_steps}" for line in range(n_lines)]
        elif X is None:
            raise ValueError("kind='reconstructions' needs the rows X.")
        else:
            lines = [X[:n_samples], estimator.inverse_transform(estimator.transform(X[:n_samples]))]
            names = ["original", "reconstructed"]
        samples = np.stack([*map(_pixels, lines)])
        return cls(samples, image_shape=image_shape, line_names=names).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the grid; `style` goes to imshow."""
        _, n_columns, n_features = self.samples.shape
        if not (shape := _image_shape(n_features, self.image_shape)):
            raise ValueError(f"{n_features} features form no square image: pass image_shape.")
        self.ax_ = ax = _axes(ax)
        self.figure_ = ax.figure
        style = {"cmap": plt.get_cmap("gray_r").with_extremes(bad="lightsteelblue"), **style}
        self.im_ = _show_tiles(ax, self.samples.reshape(-1, n_features), shape, n_columns, **style)
        ax.set_yticks(range(len(self.line_names)), self.line_names)
        return self


class TrainingDisplay:
    """The history of every phase of training, side by side.

    Parameters
    ----------
    histories : dict
        For the name of each phase its ``history_``: a list of values for each measure.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
    ax_ : ndarray of matplotlib Axes
        One for each phase.
    figure_ : matplotlib Figure
    """

    #: Measures that are not losses get a scale of their own.
    _ON_THE_RIGHT = ("validation_score", "free_energy_gap")

    def __init__(self, histories: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
        self.histories = histories

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, **style: Any) -> Self:
        """Draw pretraining layer by layer, and whatever followed it."""
        check_is_fitted(estimator)
        histories = {phase: history for phase, history in estimator._histories().items() if history}
        return cls(histories).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw into one Axes for each phase, or divide a single one; `style` goes to plot."""
        if not (n_phases := len(self.histories)):
            raise ValueError("There is no history to draw: the model has had no epoch.")
        if ax is None:
            size = 1 + 3.2 * n_phases, 3.6
            _, ax = plt.subplots(1, n_phases, figsize=size, layout="constrained")
        elif np.size(ax) == 1 < n_phases:
            whole = np.ravel(ax)[0]
            whole.set_axis_off()
            ax = [*map(whole.figure.add_subplot, whole.get_subplotspec().subgridspec(1, n_phases))]
        if np.size(ax) != n_phases:
            raise ValueError(f"ax has {np.size(ax)} Axes for {n_phases} phases.")
        self.ax_, self.lines_ = np.ravel(ax), []
        self.figure_ = self.ax_[0].figure
        for axes, (phase, history) in zip(self.ax_, self.histories.items(), strict=True):
            lines = []
            for number, (name, values) in enumerate(history.items()):
                right = name in self._ON_THE_RIGHT
                look = {"color": f"C{number}", "marker": "." if len(values) < 20 else None, **style}
                label = name.replace("_", " ") + " (right)" * right
                target = axes.twinx() if right else axes
                lines += target.plot(range(1, len(values) + 1), values, label=label, **look)
            axes.set(title=phase, xlabel="epoch")
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.legend(
                handles=lines, loc="upper center", bbox_to_anchor=(0.5, -0.22), frameon=False
            )
            self.lines_ += lines
        return self


class CodesDisplay:
    """Rows as points in the plane, colored by label.

    Parameters
    ----------
    codes : ndarray of shape (n_samples, 2)
    labels : array-like of shape (n_samples,), default=None
        Up to 20 different ones get a legend, and more numbers a color bar.
    axis_name : str, default='code'

    Attributes
    ----------
    scatters_ : list of matplotlib PathCollection
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(
        self, codes: np.ndarray, *, labels: ArrayLike | None = None, axis_name: str = "code"
    ) -> None:
        self.codes, self.labels, self.axis_name = codes, labels, axis_name

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike | None = None, *, ax: Any = None, **style: Any
    ) -> Self:
        """Draw any transformer's features of `X`; more than two by their principal components."""
        codes, axis_name = np.asarray(estimator.transform(X)), "code"
        if codes.shape[1] < 2:
            raise ValueError("The estimator has 1 feature, and a picture needs 2.")
        if codes.shape[1] > 2:
            codes = np.asarray(PCA(2, random_state=0).fit_transform(codes))
            axis_name = "principal component"
        return cls(codes, labels=y, axis_name=axis_name).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the points; `style` goes to scatter."""
        labels = np.zeros(len(self.codes)) if self.labels is None else np.asarray(self.labels)
        if labels.shape != (len(self.codes),):
            raise ValueError(
                f"There are {len(self.codes)} codes, but labels of shape {labels.shape}."
            )
        self.ax_ = ax = _axes(ax)
        self.figure_ = ax.figure
        ax.set(xlabel=f"{self.axis_name} 1", ylabel=f"{self.axis_name} 2")
        style = {"s": 8, "linewidths": 0, **style}
        labels = labels.astype(str) if labels.dtype == object else labels
        classes, members = np.unique(labels, return_inverse=True)
        if len(classes) > 20 and labels.dtype.kind in "iuf":
            self.scatters_ = [ax.scatter(*self.codes.T, c=labels, **style)]
            self.figure_.colorbar(self.scatters_[0], ax=ax)
            return self
        colors = plt.get_cmap("tab10" if len(classes) <= 10 else "tab20")
        self.scatters_ = [
            ax.scatter(
                *self.codes[members == n].T, **{"color": colors(n % 20), "label": name, **style}
            )
            for n, name in enumerate(classes)
        ]
        if 1 < len(classes) <= 20:
            ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2, frameon=False)
        return self
