"""The partition function: by enumeration, or by annealed importance sampling (AIS)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ..._backend import Array
from ..model.machine import Machine
from .jumps import Offers
from .tempering import TemperedMachine

_STRIDE_STEPS = 20
_LARGE_UNITS, _LONG_RUN = 1000, 10_000
_FLOOR_DRAWS, _FLOOR_LEEWAY = 64, 3
_LACKING = 10


class LogPartition(NamedTuple):
    """The logarithm of a model's partition function Z, in nats.

    Attributes
    ----------
    value : float
        The exact value, or the forward AIS estimate, which tends to be too low.
    stderr : float
        The standard error of `value`; 0 when it is exact.
    reverse : float
        The reverse AIS estimate, which tends to be too high; `value` when it is exact.
    n_steps : int
        The number of annealing steps; 0 when `value` is exact.
    """

    value: float
    stderr: float
    reverse: float
    n_steps: int


def count_states(machine: Machine, layers: Sequence[int]) -> float:
    """Count the joint states of some layers."""
    counts = [machine.units[layer].n_states(machine.sizes[layer]) for layer in layers]
    return math.inf if math.inf in counts else math.prod(counts)


def list_states(machine: Machine, layers: Sequence[int], numbers: np.ndarray) -> list[Array]:
    """Return the numbered joint states of some layers, with None for the other layers."""
    states: list[Array] = [None] * len(machine.units)
    for layer in layers:
        units, size = machine.units[layer], machine.sizes[layer]
        numbers, own = np.divmod(numbers, int(units.n_states(size)))
        states[layer] = machine.xp.asarray(units.states(size, own))
    return states


def listed_layers(machine: Machine) -> range:
    """Return the layers to enumerate: the parity with fewer states, if the other sums out."""
    if machine.couplings:
        return machine.layers
    return min(machine.even, machine.odd, key=lambda layers: count_states(machine, layers))


def exact_log_partition(machine: Machine) -> LogPartition:
    """Enumerate the `listed_layers`, and sum the others out."""
    xp, listed = machine.xp, listed_layers(machine)
    summed = [layer for layer in machine.layers if layer not in listed]

    def partial_sum(block: slice) -> float:
        states = list_states(machine, listed, np.arange(block.start, block.stop))
        return logsumexp(-xp.to_numpy(machine.free_energy(states, summed)))

    blocks = xp.row_blocks(int(count_states(machine, listed)), 4 * sum(machine.sizes))
    value = float(logsumexp(xp.map(partial_sum, blocks)))
    return LogPartition(value, 0.0, value, 0)


def _anneal(tempered: TemperedMachine, states: list[Array], betas: np.ndarray) -> np.ndarray:
    """Lead chains along `betas`, and return their log importance weights."""
    xp = tempered.xp
    log_weights = xp.zeros(len(states[0]))

    def run_stride(plan: Array) -> None:
        gain = 0.0
        for step in range(len(plan)):
            tempered.beta = plan[step, 0]
            gain += plan[step, 1] * tempered.step(states)
        log_weights[...] += gain

    replay = xp.replayable(run_stride)
    plan = xp.asarray(np.column_stack([betas[:-1], np.diff(betas)]))
    for start in range(0, len(plan), _STRIDE_STEPS):
        replay(plan[start : start + _STRIDE_STEPS])
    return xp.to_numpy(log_weights).astype(np.float64)


def _floor(machine: Machine, anchors: Sequence[Array]) -> float:
    """Estimate log Z from states near the anchors: far too low as a rule, hardly ever too high."""
    xp = machine.xp
    centers = [anchor[xp.row_blocks(len(anchor), max(machine.sizes))[0]] for anchor in anchors]
    offers = Offers(machine, machine.with_carried(machine.new_states(0), centers))
    log_weights = offers.log_weights(machine, offers.draw(machine, _FLOOR_DRAWS))
    return float(logsumexp(xp.to_numpy(log_weights)) - math.log(_FLOOR_DRAWS))


def annealed_log_partition(
    machine: Machine, bases: Sequence[Array], anchors: Sequence[Array], n_chains: int, n_steps: int
) -> LogPartition:
    """Anneal from the `bases` to the machine and, apart from that, back.

    The reverse chains start from `anchors`, carried states of training rows, so that
    they see modes that the forward chains miss. A short run of a large machine, whose chains
    could not leave their clusters, takes only the first base unless it plainly misses a mode.
    """
    if sum(machine.sizes) >= _LARGE_UNITS and n_steps < _LONG_RUN:
        result = _both_ways(machine, [fields[:1] for fields in bases], anchors, n_chains, n_steps)
        if result.value > _floor(machine, anchors) - _FLOOR_LEEWAY:
            return result
    return _both_ways(machine, bases, anchors, n_chains, n_steps)


def _both_ways(
    machine: Machine, bases: Sequence[Array], anchors: Sequence[Array], n_chains: int, n_steps: int
) -> LogPartition:
    xp = machine.xp
    forward_path = 1 - np.linspace(1, 0, n_steps + 1) ** 1.5  # slower where mixing is
    reverse_path = np.concatenate([np.ones(n_steps // 20 + 10), forward_path[::-1]])
    blocks = xp.row_blocks(n_chains, 6 * sum(machine.sizes))

    def run(job: tuple[bool, slice]) -> np.ndarray:
        reverse, block = job
        chains = np.arange(block.start, block.stop)
        stream = xp.spawn(n_steps, reverse, block.start)
        states = machine.new_states(len(chains))
        if reverse:
            picks = xp.indices(chains % len(anchors[0]))
            states = machine.with_carried(states, [anchor[picks] for anchor in anchors])
        tempered = TemperedMachine(machine.on(stream), bases, len(chains))
        return _anneal(tempered, states, reverse_path if reverse else forward_path)

    runs = xp.map(run, [(reverse, block) for reverse in (False, True) for block in blocks])
    forward, backward = np.concatenate(runs).reshape(2, n_chains)
    weights = np.exp(forward - forward.max())
    return LogPartition(
        value=float(logsumexp(forward) - math.log(n_chains)),
        stderr=float(weights.std(ddof=1) / weights.mean() / math.sqrt(n_chains)),
        reverse=float(math.log(n_chains) - logsumexp(backward)),
        n_steps=n_steps,
    )


def converged_log_partition(
    machine: Machine,
    bases: Sequence[Array],
    anchors: Sequence[Array],
    n_chains: int,
    max_steps: int,
) -> LogPartition:
    """Anneal ever more slowly, until both directions agree or `max_steps` is reached."""
    n_units = sum(machine.sizes)
    n_steps, tolerance = min(max(300, 2 * n_units), max_steps), n_units / 1000
    last_value = math.inf
    while True:
        result = annealed_log_partition(machine, bases, anchors, n_chains, n_steps)
        # Small models can afford more precision, until their runs grow long as well.
        leeway = np.clip(tolerance, 0.2, 1)
        # No length of run lifts the reverse value of a mode that the machine all but lacks.
        lacks_mode = result.reverse < result.value - _LACKING and abs(result.value - last_value) < 1
        agree = lacks_mode or abs(result.value - result.reverse) <= leeway
        if n_steps == max_steps or (agree and result.stderr <= np.clip(tolerance / 2, 0.04, 0.5)):
            return result
        n_steps, tolerance = min(3 * n_steps, max_steps), 3 * tolerance
        last_value = result.value
