"""A Metropolis move that takes chains from one mode to another in a single leap.

Gibbs chains never cross between far-apart clusters. Training then cannot see how much
weight a cluster has, and one that holds too few chains grows until it swallows the rest.
"""

from .._backend import Array
from .machine import Machine, States
from .units import Categorical

_N_ROWS = 32


class Jumps:
    """Offers states near some rows of `data`, which holds the means of all layers."""

    def __init__(self, machine: Machine, data: States) -> None:
        self.machine, data = machine, [state[:_N_ROWS] for state in data]
        self._summed = () if machine.couplings else machine.odd
        drawn = [layer for layer in machine.layers if layer not in self._summed]
        self._fields = {layer: machine.local_field(layer, data) for layer in drawn}
        self._log_normalizers: Array = sum(
            machine.units[layer].log_normalizer(machine.xp, field).sum(axis=1)
            for layer, field in self._fields.items()
        )

    def _log_weights(self, states: States) -> Array:
        """Return the log of each state's probability over its chance of being offered."""
        machine, xp = self.machine, self.machine.xp
        near_each_row, total = -self._log_normalizers, -machine.free_energy(states, self._summed)
        for layer, field in self._fields.items():
            near_each_row = near_each_row + states[layer] @ field.T
            total += machine.units[layer].energy(xp, states[layer])
        return total - Categorical().log_normalizer(xp, near_each_row).sum(axis=1)

    def move(self, chains: States) -> None:
        """Let each chain take an offer or leave it. Only the carried layers change."""
        machine, xp, n_chains = self.machine, self.machine.xp, len(chains[0])
        picks = xp.uniform(n_chains, len(self._log_normalizers)).argmax(axis=1)
        offers: list[Array] = [None] * len(chains)
        for layer, field in self._fields.items():
            offers[layer] = offer = field[picks]
            machine.units[layer].sample(xp, offer, offer)
        gain = self._log_weights(offers) - self._log_weights(chains)
        accepted = xp.lib.log(1 - xp.uniform(n_chains, 1)) <= gain[:, None]
        for layer in machine.carried:
            offer = machine.sample(layer, offers) if layer in self._summed else offers[layer]
            chains[layer][...] = xp.lib.where(accepted, offer, chains[layer])
