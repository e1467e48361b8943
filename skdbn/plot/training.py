"""The display of histories."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import MaxNLocator

from ._drawing import own_estimator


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
        estimator = own_estimator(estimator)
        histories = {
            phase: history for phase, history in estimator.model_.histories().items() if history
        }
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
