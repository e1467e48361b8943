"""More inputs for a net, by which it can bend and step where a real column's values lie."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._backend import Array, Backend


@dataclass(frozen=True)
class Ramps:
    """Each rises by 1 between two neighboring quantiles of a unit, and has a mean of zero."""

    units: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, states: np.ndarray, n_ramps: int) -> Self | None:
        """Give each column up to `n_ramps`; one with two values needs none."""
        levels, parts = np.linspace(0, 1, n_ramps + 1), []
        for unit, column in enumerate(states.T.astype(float)):
            knots = np.unique(np.quantile(column, levels, method="nearest").round(4))
            if len(knots) > 2:
                means = ((column[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1).mean(axis=0)
                parts.append((np.full(len(means), unit), knots[:-1], np.diff(knots), means))
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def __len__(self) -> int:
        return len(self.units)

    def extension(self, xp: Backend) -> Callable[[Array], Array]:
        """Return the function that puts the ramps beside a block of states."""
        units = xp.indices(self.units)
        starts, widths, means = map(xp.asarray, (self.starts, self.widths, self.means))

        def extend(states: Array) -> Array:
            states = xp.copy(states)
            ramps = ((states[:, units] - starts) / widths).clip(0, 1) - means
            return xp.lib.concatenate([states, ramps], axis=1)

        return extend
