"""The display of samples and reconstructions."""

from collections.abc import Sequence
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from sklearn.utils import check_random_state

from .._base.rules import integer, options
from .._data.dataset import dense
from ._drawing import axes_or_new, checked_shape, show_tiles


def _pixels(rows: Any) -> np.ndarray:
    try:
        return np.asarray(dense(rows), float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"SamplesDisplay draws images, whose pixels are numbers ({error})."
        ) from None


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
        if not (shape := checked_shape(n_features, self.image_shape)):
            raise ValueError(f"{n_features} features form no square image: pass image_shape.")
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        style = {"cmap": plt.get_cmap("gray_r").with_extremes(bad="lightsteelblue"), **style}
        self.im_ = show_tiles(ax, self.samples.reshape(-1, n_features), shape, n_columns, **style)
        ax.set_yticks(range(len(self.line_names)), self.line_names)
        return self
