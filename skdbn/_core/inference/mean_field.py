"""What the other units do, given all or some cells of the first layer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._backend import Array, Backend
from ..model.clamp import Clamp
from ..model.machine import Machine, States
from ..model.units import Categorical, Gaussian


def known_cells(xp: Backend, visible: Array) -> Clamp:
    """Return the clamp that holds all cells but the NaN ones."""
    values, free = xp.copy(visible), xp.zeros(*visible.shape)
    xp.assign(free, xp.lib.isnan(values))
    return Clamp(xp.lib.where(free > 0, 0.0, values), free)


def conditioned(machine: Machine, clamp: Clamp) -> Clamp:
    """Return a clamp of the first layer that knows of its correlations."""
    return clamp if clamp.conditional else machine.units[0].conditioned(machine.xp, clamp)


def sum_out_gaps(machine: Machine, states: States, clamp: Clamp) -> Array:
    """Put the gaps' means into `states`; return what their sum adds to minus the states' energy."""
    xp, units, field = (
        machine.xp,
        machine.units[0].with_real(Gaussian()),
        _field(machine, 0, states),
    )
    if conditional := (clamp := conditioned(machine, clamp)).conditional:
        field[:, : conditional.slopes.shape[1]] = 0  # a Gaussian's entropy owes nothing to it
    cells = (units.log_normalizer(xp, field, states[0]) - field * states[0]) * clamp.free
    Clamp(clamp.values, clamp.free).apply(states[0])
    total = cells.sum(axis=1) + units.energy(xp, states[0]) - units.energy(xp, clamp.values)
    if conditional is None:
        return total
    machine.sweep(states, [0], sample=False, clamps={0: clamp})
    return total + conditional.log_volumes


def _field(machine: Machine, layer: int, states: States) -> Array:
    if machine.couplings:  # a step for all units at once could lower the bound
        return machine.xp.special.logit(states[layer].clip(1e-6, 1 - 1e-6))
    return machine.field(layer, states)


class MeanField(NamedTuple):
    """Mean-field inference, which starts at each layer's overall `means`.

    The first layer comes as an array, or as a `Clamp` if it has gaps. A step visits each
    hidden layer from the bottom up, after the gaps, and cannot lower the `bound`.
    """

    machine: Machine
    means: Sequence[Array]
    n_steps: int

    def states(self, visible: Array | Clamp, out: States | None = None) -> States:
        """Return the expected state of every layer; the first goes in `out` if it has gaps."""
        machine, gaps = self.machine, isinstance(visible, Clamp)
        cells: Array = visible.values if gaps else visible
        states = out or machine.new_states(cells.shape[0], gaps)
        for state, mean in zip(states[1:], self.means[1:], strict=True):
            state[...] = mean
        if gaps:
            visible = conditioned(machine, visible)
            states[0][...] = self.means[0]
            visible.apply(states[0])
            order = [*machine.layers[1:], *list(machine.layers) * self.n_steps]
            machine.sweep(states, order, sample=False, clamps={0: visible})
            return states
        upper = machine.given(visible)
        coupled = len(upper.layers) > 1 or machine.couplings
        upper.sweep(states[1:], list(upper.layers) * (self.n_steps if coupled else 1), sample=False)
        return [visible, *states[1:]]

    def draw(self, clamp: Clamp, n_sweeps: int, out: States | None = None) -> States:
        """Go on from the expected states by Gibbs sampling, and so draw the gaps."""
        machine = self.machine
        states = self.states(clamp := conditioned(machine, clamp), out)
        machine.sweep(states, [*machine.layers[1:], 0] * n_sweeps, clamps={0: clamp})
        return states

    def bound(self, visible: Array | Clamp) -> Array:
        """Return each row's lower bound on ``log p(known cells) + log Z``."""
        machine, xp, gaps = self.machine, self.machine.xp, isinstance(visible, Clamp)
        states = list(self.states(visible := conditioned(machine, visible) if gaps else visible))
        total = sum_out_gaps(machine, states, visible) if gaps else 0.0
        for layer in machine.layers[1:]:
            units, state, field = (
                machine.units[layer],
                states[layer],
                _field(machine, layer, states),
            )
            # Each unit's entropy less its expected energy, which replaces that of its mean.
            cells = units.log_normalizer(xp, field, state) - field * state
            total += cells.sum(axis=1) + units.energy(xp, state)
        return total - machine.energy(states)


def log_marginal(machine: Machine, visible: Array) -> Array:
    """Return ``log p(visible) + log Z`` by listing the states of a coupled hidden layer."""
    xp, upper = machine.xp, machine.given(visible)
    numbers = np.arange(2 ** upper.sizes[0])
    hidden = xp.asarray(upper.units[0].states(upper.sizes[0], numbers))
    within = upper.coupling_energy([hidden])
    sums = [
        Categorical().log_normalizer(xp, upper.biases[0][rows] @ hidden.T - within).sum(axis=1)
        for rows in xp.row_blocks(len(visible), len(hidden))
    ]
    own = visible @ machine.biases[0] - machine.coupling_energy([visible])
    return own + xp.lib.concatenate(sums)
