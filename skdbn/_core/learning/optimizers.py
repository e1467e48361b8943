"""Rules that turn a gradient into a step."""

import math
from typing import ClassVar

import numpy as np

from ..._backend import Array, Backend
from .steps import FactoredStep, Step


class SGD:
    """Plain stochastic gradient ascent."""

    step_class: ClassVar[type[Step]] = FactoredStep
    #: How many batches two threads share in each step.
    batches_at_once: ClassVar[int] = 1

    def __init__(self, xp: Backend, size: int, n_batches: int = 1) -> None:
        self.xp = xp
        #: The arrays that training needs in order to go on later.
        self.state: dict[str, Array] = {}

    @staticmethod
    def gain_for(share: float) -> float:
        """Return the factor on the rate that keeps the mean step on a `share` of the batch."""
        return 1.0

    def scales(self, rates: np.ndarray, fullness: np.ndarray, first_step: int) -> np.ndarray:
        """Return for each step the factor on its gradient, and the size that `step` gets.

        `fullness` is each batch's share of a whole one: a row counts the same in a
        short batch as in any other.
        """
        return np.column_stack([rates * fullness, np.ones_like(rates)])

    def step(self, gradient: Array, size: Array) -> None:
        """Replace the gradient by the step. Here its factor has done that already."""

    def end_stride(self) -> None:
        """Do upkeep that can wait for a few steps."""


class Adam(SGD):
    """Adam, with its moments kept as decayed sums to save passes over memory."""

    step_class = Step
    batches_at_once = 2  # its passes over the weights take as long for half a batch
    _LEAST_SQUARE_SUM = 1e-14  # does the work of Adam's epsilon

    def __init__(self, xp: Backend, size: int, n_batches: int = 1) -> None:
        super().__init__(xp, size)
        self._decays = 0.9**n_batches, 0.999**n_batches
        self.state = {"gradient_sum": xp.zeros(size), "square_sum": xp.zeros(size)}
        self.end_stride()

    @staticmethod
    def gain_for(share: float) -> float:
        return share**-0.5  # it divides by the gradient's noise

    def scales(self, rates: np.ndarray, fullness: np.ndarray, first_step: int) -> np.ndarray:
        steps = first_step + np.arange(1, len(rates) + 1)
        first, second = ((1 - decay**steps) / (1 - decay) for decay in self._decays)
        return np.column_stack([fullness, rates * np.sqrt(fullness * second) / first])

    def step(self, gradient: Array, size: Array) -> None:
        xp = self.xp
        for part in xp.row_blocks(len(gradient), 8):  # three arrays of this stay in cache
            step = gradient[part]
            gradient_sum = self.state["gradient_sum"][part]
            square_sum = self.state["square_sum"][part]
            xp.decay_add(gradient_sum, self._decays[0], step)
            step *= step
            xp.decay_add(square_sum, self._decays[1], step)
            xp.lib.sqrt(square_sum, out=step)
            xp.lib.divide(gradient_sum, step, out=step)
            step *= size

    def end_stride(self) -> None:
        self.state["gradient_sum"] += 1e-20  # or it decays into slow subnormal numbers
        squares = self.state["square_sum"]
        self.xp.lib.clip(squares, self._LEAST_SQUARE_SUM, math.inf, out=squares)
