"""States drawn near training rows, by which far-apart modes can be compared.

Gibbs chains never cross between far-apart clusters. Training then cannot see how much
weight a cluster has, and one that holds too few chains grows until it swallows the rest.
"""

import math

from ..._backend import Array
from ..model.machine import Machine, States


class Offers:
    """A mixture with one part for each row of `centers`: a Gibbs step from its carried layers."""

    def __init__(self, machine: Machine, centers: States) -> None:
        self._summed = () if machine.couplings else machine.odd
        drawn = [layer for layer in machine.layers if layer not in self._summed]
        self._fields = {layer: machine.local_field(layer, centers) for layer in drawn}
        self._log_normalizers: Array = sum(
            machine.units[layer].log_normalizer(machine.xp, field).sum(axis=1)
            for layer, field in self._fields.items()
        )

    def draw(self, machine: Machine, n_rows: int) -> list[Array]:
        """Return states, with None for the layers that are summed out."""
        picks = machine.xp.uniform(n_rows, len(self._log_normalizers)).argmax(axis=1)
        states: list[Array] = [None] * len(machine.layers)
        for layer, field in self._fields.items():
            states[layer] = state = field[picks]
            machine.units[layer].sample(machine.xp, state, state)
        return states

    def log_weights(self, machine: Machine, states: States) -> Array:
        """Return for each state ``log p + log Z``, less the log of its chance to be drawn."""
        xp, by_part = machine.xp, -self._log_normalizers
        total = math.log(len(by_part)) - machine.free_energy(states, self._summed)
        for layer, field in self._fields.items():
            by_part = by_part + states[layer] @ field.T
            total += machine.units[layer].energy(xp, states[layer])
        top = xp.lib.amax(by_part, axis=1)
        return total - top - xp.lib.log(xp.lib.exp(by_part - top[:, None]).sum(axis=1))

    def jump(self, machine: Machine, chains: States) -> Array:
        """Take a Metropolis step in the carried layers, and return the log-odds that it had."""
        xp, n_chains = machine.xp, len(chains[0])
        offers = self.draw(machine, n_chains)
        both = list(offers)
        for layer in self._fields:
            both[layer] = xp.lib.concatenate([offers[layer], chains[layer]])
        log_weights = self.log_weights(machine, both)
        gain = log_weights[:n_chains] - log_weights[n_chains:]
        accepted = xp.lib.log(1 - xp.uniform(n_chains, 1)) <= gain[:, None]
        for layer in machine.carried:
            offer = machine.sample(layer, offers) if layer in self._summed else offers[layer]
            chains[layer][...] = xp.lib.where(accepted, offer, chains[layer])
        return gain
