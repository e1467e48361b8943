"""A fitted convolutional RBM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backend import Array, Backend
from .._core.model.convolution import Convolution
from .._core.model.machine import Machine
from .._core.model.units import Units
from .machine import MachineModel, backend_for


@dataclass(frozen=True, kw_only=True)
class ConvolutionalModel(MachineModel):
    """An RBM whose parameters carry this `convolution`."""

    convolution: Convolution

    @property
    def units(self) -> list[Units]:
        return [self.codec.units, self.convolution.units]

    def pooled(self, X: Any, device: str) -> np.ndarray:
        """Return for each block and filter the probability that one of its units is on."""
        blocks = self.convolution.units.blocks

        def compute(machine: Machine, visible: Array) -> Array:
            return blocks(machine.mean(1, [visible])).sum(axis=2).reshape(visible.shape[0], -1)

        return self.map(backend_for(X, device), X, compute, self.sizes[0])

    def unpooled(self, pooled: np.ndarray, device: str) -> Any:
        """Return the pixels' means when each pooled value is spread evenly over its block."""
        machine, units = self.machine(xp := backend_for(pooled, device)), self.convolution.units

        def compute(xp: Backend, rows: slice) -> Array:
            shares = xp.asarray(pooled[rows]) / units.n_places
            hidden = xp.empty(len(shares), self.sizes[0])
            units.blocks(hidden)[...] = shares.reshape(len(shares), -1, 1, units.n_filters)
            return machine.mean(0, [None, hidden])

        return self.codec.map_to_rows(xp, len(pooled), compute, self.sizes[0])
