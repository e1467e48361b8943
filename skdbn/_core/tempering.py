"""Machines at a temperature, and parallel tempering."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._backend import Array
from .machine import Clamp, Machine, States
from .parameters import Parameters


class TemperedMachine(Machine):
    """The geometric path from independent units (`beta` 0) to a machine (`beta` 1).

    `base` holds each layer's constant field at the start of the path. `beta` is a
    scalar, or a column with a value for each row.
    """

    def __init__(self, machine: Machine, base: Sequence[Array], n_rows: int) -> None:
        excess = [bias - start for bias, start in zip(machine.biases, base, strict=True)]
        super().__init__(machine.xp, machine.units, Parameters(machine.weights, excess))
        self.base = base
        self.beta: Array = 1.0
        self._excess_fields = self.new_states(n_rows)

    def field(self, layer: int, states: States, out: Array = None) -> Array:
        excess = super().field(layer, states, self._excess_fields[layer])
        out = self.xp.lib.multiply(excess, self.beta, out=out)
        out += self.base[layer]
        return out

    def log_ratio(self, states: States) -> Array:
        """Return d log p / d beta, unnormalized, for states fresh from a whole sweep."""
        total = sum(states[layer] @ self.biases[layer] for layer in self.even)
        for layer in self.odd:
            total += self.xp.lib.linalg.vecdot(states[layer], self._excess_fields[layer])
        return total

    def base_log_partition(self) -> float:
        """Return log Z at `beta` 0."""
        return sum(
            float(units.log_normalizer(self.xp, field[None]).sum())
            for units, field in zip(self.units, self.base, strict=True)
        )


class Ladder:
    """Parallel tempering: hotter copies of each chain, which trade states.

    The states hold one rung after another, the machine's own first.
    """

    def __init__(
        self, machine: Machine, base: Sequence[Array], n_chains: int, n_rungs: int
    ) -> None:
        self.machine = machine
        self.n_chains, self.n_rungs = n_chains, n_rungs
        self.states = machine.new_states(n_chains * n_rungs)
        self._tempered = TemperedMachine(machine, base, n_chains * n_rungs)
        betas = np.linspace(1, 0, n_rungs)
        self._betas = machine.xp.asarray(betas[:, None, None])
        self._tempered.beta = machine.xp.asarray(betas.repeat(n_chains)[:, None])

    def on_every_rung(self, rows: Array) -> Array:
        """Repeat one row for each chain on all rungs."""
        return self.machine.xp.lib.tile(rows, (self.n_rungs, 1))

    def step(self, clamps: Mapping[int, Clamp] | None = None) -> None:
        """Sweep all rungs, then offer neighboring rungs a trade of their odd layers."""
        xp, tempered = self.machine.xp, self._tempered
        for excess, bias, base in zip(
            tempered.biases, self.machine.biases, tempered.base, strict=True
        ):
            xp.lib.subtract(bias, base, out=excess)  # training moves the biases
        tempered.sweep(self.states, clamps=clamps)
        traded = [tempered.log_ratio(self.states), *self.states[1::2]]
        traded = [array.reshape(self.n_rungs, self.n_chains, -1) for array in traded]
        for first in (0, 1):
            cold, hot = slice(first, self.n_rungs - 1, 2), slice(first + 1, None, 2)
            gain = traded[0][hot] - traded[0][cold]
            gain *= self._betas[cold] - self._betas[hot]
            accepted = xp.lib.log(1 - xp.uniform(*gain.shape)) <= gain
            for array in traded:
                change = (array[hot] - array[cold]) * accepted
                array[cold] += change
                array[hot] -= change
