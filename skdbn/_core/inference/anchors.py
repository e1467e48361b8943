"""Where a machine's data lies. Chains, mean-field and tempering all start from there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from ..._backend import Array
from ..model.machine import Machine
from ..rows import Rows
from .mean_field import MeanField, known_cells
from .tempering import base_fields, cluster_means

N_ROWS = 512
#: An anchor is the mean of this many rows' states, so that a saved model gives no row away.
GROUP_SIZE = 8
_GAP_STEPS, _SETTLING_SWEEPS = 20, 2
_MEAN_ROWS = 100_000


@dataclass(frozen=True)
class Anchors:
    """What a machine keeps of its training rows."""

    n_rows: int
    #: The means of the layers that the data fills: the first, and the label if there is one.
    means: list[np.ndarray]
    #: States of the `layers`, side by side, that are typical of the rows: means of groups.
    states: np.ndarray | None = None

    @classmethod
    def of(cls, rows: Rows, gaps: bool, n_rows: int, earlier: Self | None, share: float) -> Self:
        """Measure rows that make up a `share` of all `n_rows`; the `earlier` states stay."""
        means = known_means(rows.subset(_MEAN_ROWS), gaps)
        if earlier is None:
            return cls(n_rows, [*map(np.nan_to_num, means)])
        pairs = zip(earlier.means, means, strict=True)  # an empty column keeps its mean
        means = [old + share * np.nan_to_num(new - old) for old, new in pairs]
        return cls(n_rows, means, earlier.states)

    def layers(self, machine: Machine) -> range:
        """Return the layers that `states` covers."""
        deep = len(machine.even) > len(self.means)
        return machine.layers[1:] if deep else machine.carried

    def of_rows(self, machine: Machine, rows: Rows, gaps: bool, n_steps: int) -> Self:
        """Return anchors that are the states of some rows themselves, and so must not be saved."""
        xp, layers = machine.xp, self.layers(machine)

        def draw(visible: Array, *labels: Array) -> np.ndarray:
            for log_scale in machine.parameters.log_scales:
                visible = visible * xp.lib.exp(-log_scale)
            if gaps or n_steps:
                known = known_cells(xp, visible) if gaps else xp.copy(visible)
                states = self.mean_field(machine, n_steps, gaps).states(known)
            else:
                states = [visible, xp.zeros(visible.shape[0], machine.sizes[1]), *labels]
            machine.sweep(states, [layer for layer in layers if layer])
            return np.hstack([xp.to_numpy(states[layer]) for layer in layers])

        numbers = rows.some(N_ROWS)
        blocks = xp.row_blocks(len(numbers), 1 + rows.width // 2)
        states = np.vstack([draw(*rows.take(numbers[block])) for block in blocks])
        return replace(self, states=states.astype(np.float32))

    def grouped(self, earlier: np.ndarray | None = None) -> Self:
        """Replace the states by means of near ones, in front of any `earlier` anchors."""
        assert self.states is not None
        if earlier is not None and len(self.states) < GROUP_SIZE:  # an anchor fills up the group
            nearest = earlier[_squared_distances(self.states[:1], earlier).argmin()]
            means = nearest + (self.states - nearest).sum(axis=0, keepdims=True) / GROUP_SIZE
        else:
            means = _group_means(self.states)
        both = means if earlier is None else np.concatenate([means, earlier])
        return replace(self, states=both[: N_ROWS // GROUP_SIZE])

    def settled(self, machine: Machine) -> Self:
        """Return samples of the machine that start at the anchors, whose means blur the modes."""
        assert self.states is not None
        if len(self.states) >= N_ROWS:
            return self
        n_rows = GROUP_SIZE * len(self.states)
        states = machine.with_carried(machine.new_states(n_rows), self.carried(machine, n_rows))
        for _ in range(_SETTLING_SWEEPS):
            machine.sweep(states)
        drawn = [machine.xp.to_numpy(states[layer]) for layer in self.layers(machine)]
        return replace(self, states=np.hstack(drawn))

    def _by_layer(self, machine: Machine) -> dict[int, np.ndarray]:
        assert self.states is not None
        layers = self.layers(machine)
        edges = pairwise(accumulate((machine.sizes[layer] for layer in layers), initial=0))
        return {i: self.states[:, slice(*edge)] for i, edge in zip(layers, edges, strict=True)}

    def carried(self, machine: Machine, n_rows: int | None = None) -> list[Array]:
        """Return states of the carried layers: all of them, or repeated to fill `n_rows`."""
        states = self._by_layer(machine)
        picks = slice(None) if n_rows is None else np.arange(n_rows) % len(states[1])
        return [machine.xp.asarray(states[layer][picks]) for layer in machine.carried]

    def layer_means(self, machine: Machine) -> list[np.ndarray]:
        """Return the mean state of every layer."""
        means = {layer: states.mean(axis=0) for layer, states in self._by_layer(machine).items()}
        means |= dict(zip(machine.even, self.means, strict=False))
        for log_scale in machine.parameters.log_scales:
            means[0] = means[0] * np.exp(-machine.xp.to_numpy(log_scale))
        return [means[layer] for layer in machine.layers]

    def mean_field(self, machine: Machine, n_steps: int, gaps: bool = False) -> MeanField:
        """Return the inference for complete rows, or the longer one for rows with `gaps`."""
        means: Sequence[np.ndarray] = [self.means[0], *map(np.zeros, machine.sizes[1:])]
        if n_steps and self.states is not None:
            means = self.layer_means(machine)
        n_steps = max(n_steps, gaps * _GAP_STEPS, 1)
        return MeanField(machine, [*map(machine.xp.asarray, means)], n_steps)

    def bases(self, machine: Machine) -> list[Array]:
        """Return where tempering starts: the base rates of the data and of its clusters."""
        means = cluster_means(machine, self.layer_means(machine)[::2], self.carried(machine))
        return base_fields(machine, means, self.n_rows)


def known_means(rows: Rows, gaps: bool) -> list[np.ndarray]:
    """Return `Rows.column_means` with the gaps left out; that of an empty column is NaN."""
    if not gaps:
        return rows.column_means()
    totals, free, *targets = rows.averages(lambda X, *y: (*known_cells(rows.xp, X)[:2], *y))
    return [totals / np.where(free < 1 - 1e-6, 1 - free, np.nan), *targets]


def _squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T


def _group_means(states: np.ndarray) -> np.ndarray:
    """Take one row after another with its nearest free neighbors; a last few are left out."""
    distances, taken, groups = _squared_distances(states, states), np.zeros(len(states)), []
    for _ in range(max(len(states) // GROUP_SIZE, 1)):
        groups.append(group := (distances[taken.argmin()] + taken).argsort()[:GROUP_SIZE])
        taken[group] = np.inf
    return states[np.array(groups)].mean(axis=1)
