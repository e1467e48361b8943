"""Where the negative phase gets its samples: CD, PCD and parallel tempering."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence

from ..._backend import Array
from ..inference.jumps import Offers
from ..inference.tempering import Ladder
from ..model.machine import Machine, States

_N_RUNGS = 10
_SWEEPS_PER_JUMP, _N_CENTERS = 16, 32
_FAR_LOG_ODDS, _MOST_MISPLACED = 20, 0.1


class Chains(ABC):
    """Gibbs chains, which start at the carried layers of `states` and are kept there."""

    #: Whether the chains outlast an update.
    persistent = True

    def __init__(self, machine: Machine, states: list[Array], n_steps: int) -> None:
        self.machine, self.states, self.n_steps = machine, states, n_steps
        #: The arrays that training needs in order to go on later.
        self.lasting = {f"chains_{i}": states[i] for i in machine.carried if self.persistent}

    def __len__(self) -> int:
        return len(self.states[0])

    @abstractmethod
    def run(self, data: States) -> States:
        """Take one update's Gibbs steps, up to the even layers of the last one."""

    def finish(self, rows: States, chains: States) -> None:
        """Set the odd layers of `rows` to their means, and draw the chains' from the first rows."""
        machine = self.machine
        if machine.couplings:  # no unit is independent of its layer, so samples stand for means
            machine.sweep(chains, machine.odd)
            rows[1][...] = chains[1]
            return
        for layer in machine.odd:
            field = machine.field(layer, rows, out=rows[layer])
            machine.units[layer].sample_and_mean(machine.xp, field, chains[layer])

    def after_update(self, data: States) -> None:  # noqa: B027
        """Move the chains in some other way than by Gibbs sampling."""

    def prepare_stride(self, steps: range) -> Hashable:
        """See `Objective.prepare_stride`."""
        return None

    def _gibbs(self, chains: States) -> States:
        for _ in range(self.n_steps - 1):
            self.machine.sweep(chains)
        self.machine.sweep(chains, self.machine.even)
        return chains


class Restarted(Chains):
    """Contrastive divergence (CD): in each update, a chain starts at each row of the batch."""

    persistent = False

    def run(self, data: States) -> States:
        xp, chains = self.machine.xp, [state[: len(data[0])] for state in self.states]
        if self.machine.couplings:
            for means, state in zip(data, chains, strict=True):
                xp.assign(state, means > xp.uniform(*means.shape))
        else:
            self.finish(data, chains)
        return self._gibbs(chains)


class Persistent(Chains):
    """Persistent contrastive divergence (PCD): the chains go on from where they were."""

    def run(self, data: States) -> States:
        return self._gibbs(self.states)


class Tempered(Chains):
    """Parallel tempering (PT): the chains trade states with hotter ones, which start at `bases`."""

    def __init__(
        self, machine: Machine, states: list[Array], n_steps: int, bases: Sequence[Array]
    ) -> None:
        super().__init__(machine, states, n_steps)
        self._ladder = ladder = Ladder(machine, bases, len(self), _N_RUNGS)
        ladder.start(states)
        self.lasting |= {f"ladder_{layer}": ladder.states[layer] for layer in machine.carried}

    def run(self, data: States) -> States:
        for _ in range(self.n_steps):
            self._ladder.step()
        self._ladder.read(self.states)
        self.machine.sweep(self.states, self.machine.even)
        return self.states


class Jumping(Persistent):
    """PCD whose chains are now and then offered a jump to a state near a row of the batch.

    A `restart_share` of them also restarts at the data in each update.
    """

    def __init__(
        self, machine: Machine, states: list[Array], n_steps: int, restart_share: float = 0
    ) -> None:
        super().__init__(machine, states, n_steps)
        self._restart_share = restart_share
        #: The share of the chains whose latest offers were far likelier than they.
        self._misplaced = self.lasting["misplaced"] = machine.xp.zeros(1)
        self._due: Iterator[bool] = iter(())

    def prepare_stride(self, steps: range) -> Hashable:
        # Over many columns, the modes' weights can swing widely between two jumps.
        sweeps = _SWEEPS_PER_JUMP / (8 if self._misplaced.item() > _MOST_MISPLACED else 1)
        period = math.ceil(sweeps / self.n_steps)
        # Never the last of several steps, since the next stride may jump in its first.
        last = max(len(steps) - 1, 1) if steps.stop % period < len(steps) else 0
        due = tuple(step < last and step % period == 0 for step in range(len(steps)))
        self._due = iter(due)
        return due

    def after_update(self, data: States) -> None:
        machine, xp = self.machine, self.machine.xp
        if next(self._due, False):
            offers = Offers(machine, [state[:_N_CENTERS] for state in data])
            misplaced = offers.jump(machine, self.states) > _FAR_LOG_ODDS
            self._misplaced += 0.2 * (misplaced.sum() / len(self) - self._misplaced)
        if self._restart_share:
            count = min(len(data[0]), len(self))
            restarted = xp.uniform(count, 1) < self._restart_share
            for layer in machine.odd:
                chains = self.states[layer][:count]
                chains[...] = xp.lib.where(restarted, data[layer][-count:], chains)
