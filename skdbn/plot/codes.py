"""The display of features."""

from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from ._drawing import axes_or_new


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
        self.ax_ = ax = axes_or_new(ax)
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
