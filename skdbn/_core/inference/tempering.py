"""Machines at a temperature, and parallel tempering."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..._backend import Array
from ..model.clamp import Clamp
from ..model.machine import Machine, States
from ..model.units import Categorical

_N_CLUSTERS = 8
_N_OVERALL_BASES = 4


def base_fields(machine: Machine, means: Sequence[np.ndarray], n_rows: float) -> list[Array]:
    """Return, for each layer, the constant fields from which tempering starts.

    Each row of `means`, which cover the even layers, gives one base: those rates, and
    the fields that they put on the odd layers.
    """
    xp, fields, states = machine.xp, machine.new_states(0), machine.new_states(0)
    states[::2] = map(xp.asarray, means)
    for layer, mean in zip(machine.even, means, strict=True):
        fields[layer] = xp.asarray(machine.units[layer].field_for(mean, n_rows))
    fields[1::2] = [machine.field(layer, states) for layer in machine.odd]
    return fields


def cluster_means(
    machine: Machine, means: Sequence[np.ndarray], anchors: Sequence[Array]
) -> list[np.ndarray]:
    """Return the overall `means` a few times, and those of clusters of carried states.

    From the overall rates alone, nearly all chains fall into the nearest mode.
    """
    xp, states = machine.xp, machine.with_carried(machine.new_states(0), anchors)
    members = _k_means(np.hstack([xp.to_numpy(state) for state in anchors]))
    clustered = []
    for layer, mean in zip(machine.even, means, strict=True):
        state = states[layer] if layer in machine.carried else machine.mean(layer, states)
        totals = members @ xp.to_numpy(state) + mean
        clusters = totals / (members.sum(axis=1, keepdims=True) + 1)
        clustered.append(np.vstack([*[mean] * _N_OVERALL_BASES, clusters]))
    return clustered


def _k_means(points: np.ndarray) -> np.ndarray:
    """Return a 0/1 row of members for each cluster, grown from points that lie far apart."""

    def distances(centers: np.ndarray) -> np.ndarray:
        squares = (centers**2).sum(axis=1, keepdims=True) + (points**2).sum(axis=1)
        return squares - 2 * centers @ points.T

    centers = points[:1]
    while len(centers) < _N_CLUSTERS:
        centers = np.vstack([centers, points[distances(centers).min(axis=0).argmax()]])
    for _ in range(10):
        members = np.eye(_N_CLUSTERS, dtype=points.dtype)[:, distances(centers).argmin(axis=0)]
        centers = members @ points / members.sum(axis=1, keepdims=True).clip(min=1)
    return members


class TemperedMachine(Machine):
    """The geometric path from a mixture of `bases` (`beta` 0) to a machine (`beta` 1).

    Each chain carries its `choice` of a base, which is sampled along with it. The
    partition function along the path goes from 1 to the machine's. `beta` is a scalar,
    or a column with a value for each row.
    """

    def __init__(self, machine: Machine, bases: Sequence[Array], n_rows: int) -> None:
        super().__init__(machine.xp, machine.units, machine.parameters)
        self.bases = bases
        self.choice = self.xp.zeros(n_rows, len(bases[0]))
        Categorical().sample(self.xp, self.choice, self.choice)
        self._chooses = len(bases[0]) > 1
        self._log_normalizers = sum(
            units.log_normalizer(self.xp, fields).sum(axis=1)
            for units, fields in zip(self.units, bases, strict=True)
        )
        self._cold_fields = self.new_states(n_rows)

    def field(self, layer: int, states: States, out: Array = None) -> Array:
        cold = super().field(layer, states, self._cold_fields[layer])
        out = self.xp.lib.multiply(cold, self.beta, out=out)
        heat, fields = 1 - self.beta, self.bases[layer]
        out += (heat * self.choice) @ fields if self._chooses else heat * fields
        return out

    def step(self, states: States, clamps: Mapping[int, Clamp] | None = None) -> Array:
        """Sample all layers and the choice; return d log p / d beta, unnormalized."""
        vecdot = self.xp.lib.linalg.vecdot
        self.sweep(states, clamps=clamps)
        hot = sum(state @ fields.T for state, fields in zip(states, self.bases, strict=True))
        hot -= self._log_normalizers
        if self._chooses:
            Categorical().sample(self.xp, hot * (1 - self.beta), self.choice)
        cold = sum(states[layer] @ self.biases[layer] for layer in self.even)
        cold += sum(vecdot(states[layer], self._cold_fields[layer]) for layer in self.odd)
        if self.couplings:
            cold -= self.coupling_energy(states)
        return cold - vecdot(hot, self.choice)


class Ladder:
    """Parallel tempering: hotter copies of each chain, which trade states.

    The states hold one rung after another, the machine's own first.
    """

    def __init__(
        self, machine: Machine, bases: Sequence[Array], n_chains: int, n_rungs: int
    ) -> None:
        self.xp = machine.xp
        self.n_chains, self.n_rungs = n_chains, n_rungs
        self.states = machine.new_states(n_chains * n_rungs)
        self._tempered = TemperedMachine(machine, bases, n_chains * n_rungs)
        betas = np.linspace(1, 0, n_rungs)
        self._betas = self.xp.asarray(betas[:, None, None])
        self._tempered.beta = self.xp.asarray(betas.repeat(n_chains)[:, None])

    def start(self, states: States) -> None:
        """Put the carried layers of one row for each chain on all rungs."""
        for layer in self._tempered.carried:
            self.states[layer][...] = self.on_every_rung(states[layer])

    def read(self, states: States) -> None:
        """Write the carried layers of the machine's own rung into `states`."""
        for layer in self._tempered.carried:
            states[layer][...] = self.states[layer][: len(states[layer])]

    def on_every_rung(self, rows: Array) -> Array:
        """Repeat one row for each chain on all rungs."""
        return self.xp.lib.concatenate([rows] * self.n_rungs)

    def step(self, clamps: Mapping[int, Clamp] | None = None) -> None:
        """Sweep all rungs, then offer neighboring rungs a trade of their states."""
        xp, tempered = self.xp, self._tempered
        traded = [tempered.step(self.states, clamps)[:, None], tempered.choice]
        traded += [self.states[layer] for layer in tempered.carried]
        traded = [array.reshape(self.n_rungs, self.n_chains, array.shape[1]) for array in traded]
        for first in (0, 1):
            cold, hot = slice(first, self.n_rungs - 1, 2), slice(first + 1, None, 2)
            gain = traded[0][hot] - traded[0][cold]
            gain *= self._betas[cold] - self._betas[hot]
            accepted = xp.lib.log(1 - xp.uniform(*gain.shape)) <= gain
            for array in traded:
                change = (array[hot] - array[cold]) * accepted
                array[cold] += change
                array[hot] -= change
