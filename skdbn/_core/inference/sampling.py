"""Drawing rows from a machine, freely or with some cells clamped."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..._backend import Array
from ..model.clamp import Clamp
from ..model.machine import Machine
from ..model.units import Categorical
from .partition import count_states, list_states
from .tempering import Ladder

_STRIDE_STEPS = 20


class Starts:
    """Candidate states of the carried layers, from which chains start.

    A chain picks one in proportion to its prior and to the likelihood of the clamped
    cells. With all odd states of an uncoupled machine as candidates, that is an exact draw.
    """

    def __init__(self, machine: Machine, candidates: Sequence[Array], log_prior: Array) -> None:
        self.candidates, self.log_prior = candidates, log_prior
        states = machine.with_carried([None] * len(machine.units), candidates)
        self._fields = {layer: machine.local_field(layer, states) for layer in machine.even}
        self._log_normalizers = {
            layer: machine.units[layer].log_normalizer(machine.xp, field)
            for layer, field in self._fields.items()
        }

    @classmethod
    def exhaustive(cls, machine: Machine) -> Starts:
        """Take every odd state as a candidate, with its probability."""
        numbers = np.arange(int(count_states(machine, machine.odd)))
        states = list_states(machine, machine.odd, numbers)
        return cls(machine, states[1::2], -machine.free_energy(states, machine.even))

    def pick(self, machine: Machine, n_rows: int, clamps: Mapping[int, Clamp]) -> list[Array]:
        """Return whole states whose carried layers are drawn from the candidates."""
        choice = machine.xp.zeros(n_rows, len(self.candidates[0])) + self.log_prior
        for layer, clamp in clamps.items():
            choice += clamp.values @ self._fields[layer].T
            choice -= (1 - clamp.free) @ self._log_normalizers[layer].T
            if clamp.conditional:
                choice += self._of_free_units(clamp)
        Categorical().sample(machine.xp, choice, choice)
        picked = [state[choice.argmax(axis=1)] for state in self.candidates]
        return machine.with_carried(machine.new_states(n_rows), picked)

    def _of_free_units(self, clamp: Clamp) -> Array:
        """Return what integrating out the free correlated units adds to each log-likelihood."""
        assert clamp.conditional
        slopes, covariances, _ = clamp.conditional
        real = slice(slopes.shape[1])
        fields = self._fields[0][:, real].T
        pulled = (clamp.values[:, None, real] @ slopes)[:, 0] @ fields
        squares = ((covariances @ fields) * fields).sum(axis=1)
        return pulled + squares / 2 - clamp.free[:, real] @ self._log_normalizers[0][:, real].T


def run_chains(
    machine: Machine,
    states: list[Array],
    clamps: Mapping[int, Clamp],
    n_steps: int,
    bases: Sequence[Array],
    n_rungs: int,
) -> None:
    """Take `n_steps` Gibbs steps from the carried states; the last ends at the even layers.

    With more than one rung, the steps are those of parallel tempering from `bases`.
    """
    xp, n_rows = machine.xp, len(states[0])
    ladder = Ladder(machine, bases, n_rows, n_rungs) if n_rungs > 1 else None
    if ladder:
        ladder.start(states)
        rung_clamps = {key: c.map(ladder.on_every_rung) for key, c in clamps.items()}

    def advance(count: int) -> None:
        for _ in range(count):
            if ladder:
                ladder.step(rung_clamps)
            else:
                machine.sweep(states, clamps=clamps)

    n_strides, rest = divmod(n_steps - 1, _STRIDE_STEPS)
    run_stride = xp.replayable(lambda: advance(_STRIDE_STEPS))
    for _ in range(n_strides):
        run_stride()
    advance(rest)
    if ladder:
        ladder.read(states)
    machine.sweep(states, machine.even, clamps=clamps)
