"""The partition function: by enumeration, or by annealed importance sampling (AIS)."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ..._backend import Array
from ..model.machine import Machine, States
from .jumps import Offers
from .tempering import TemperedMachine

_STRIDE_STEPS = 20
_LARGE_UNITS, _LONG_RUN = 1000, 10_000
_FLOOR_DRAWS, _FLOOR_LEEWAY = 64, 3
_TRIAL_TOLERANCE = 0.3
_LACKING, _LEAST_LEEWAY = 10, 0.2
_FOLLOWING_CHAINS, _BURN_IN = 128, 10


class LogPartition(NamedTuple):
    """The logarithm of a model's partition function Z, in nats.

    Attributes
    ----------
    value : float
        The exact value, or the forward AIS estimate, which tends to be too low.
    stderr : float
        The standard error of `value`, which covers any gap between the two directions that
        their noise does not explain; 0 when it is exact.
    reverse : float
        The reverse AIS estimate, which tends to be too high; `value` when it is exact.
    n_steps : int
        The number of annealing steps; 0 when `value` is exact.
    """

    value: float
    stderr: float
    reverse: float
    n_steps: int


class Estimate(NamedTuple):
    """A result of AIS, and samples of the machine's carried layers on the host."""

    result: LogPartition
    samples: list[np.ndarray]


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


def annealed(
    machine: Machine, bases: Sequence[Array], anchors: Sequence[Array], n_chains: int, n_steps: int
) -> Estimate:
    """Anneal from the `bases` to the machine and, apart from that, back.

    The reverse chains start from `anchors`, carried states of training rows, so that
    they see modes that the forward chains miss. A short run of a large machine, whose chains
    could not leave their clusters, takes only the first base unless it plainly misses a mode.
    """
    if sum(machine.sizes) >= _LARGE_UNITS and n_steps < _LONG_RUN:
        estimate = _both_ways(machine, [fields[:1] for fields in bases], anchors, n_chains, n_steps)
        if estimate.result.value > _floor(machine, anchors) - _FLOOR_LEEWAY:
            return estimate
    return _both_ways(machine, bases, anchors, n_chains, n_steps)


def _both_ways(
    machine: Machine, bases: Sequence[Array], anchors: Sequence[Array], n_chains: int, n_steps: int
) -> Estimate:
    xp = machine.xp
    forward_path = 1 - np.linspace(1, 0, n_steps + 1) ** 1.5  # slower where mixing is
    reverse_path = np.concatenate([np.ones(n_steps // 20 + 10), forward_path[::-1]])
    blocks = xp.row_blocks(n_chains, 6 * sum(machine.sizes))

    def run(job: tuple[bool, slice]) -> list[np.ndarray]:
        reverse, block = job
        chains = np.arange(block.start, block.stop)
        stream = xp.spawn(n_steps, reverse, block.start)
        states = machine.new_states(len(chains))
        if reverse:
            picks = xp.indices(chains % len(anchors[0]))
            states = machine.with_carried(states, [anchor[picks] for anchor in anchors])
        tempered = TemperedMachine(machine.on(stream), bases, len(chains))
        log_weights = _anneal(tempered, states, reverse_path if reverse else forward_path)
        return [log_weights, *(xp.to_numpy(states[layer]) for layer in machine.carried)]

    runs = xp.map(run, [(reverse, block) for reverse in (False, True) for block in blocks])
    log_weights, *states = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    return _estimate(log_weights[:n_chains], log_weights[n_chains:], states, n_steps)


def _log_mean(log_weights: np.ndarray) -> tuple[float, float]:
    """Return the logarithm of the mean importance weight, and its standard error."""
    weights = np.exp(log_weights - log_weights.max())
    stderr = weights.std(ddof=1) / weights.mean() / math.sqrt(len(weights))
    return float(logsumexp(log_weights) - math.log(len(weights))), float(stderr)


def _estimate(
    forward: np.ndarray, backward: np.ndarray, states: Sequence[np.ndarray], n_steps: int
) -> Estimate:
    """Sum up the log-weights of both directions; the `states` begin with the forward chains'."""
    (value, stderr), (reverse, reverse_stderr) = _log_mean(forward), _log_mean(backward)
    unexplained = max(
        abs(value + reverse) - 2 * math.hypot(stderr, reverse_stderr) - _LEAST_LEEWAY, 0
    )
    marks = (np.arange(_FOLLOWING_CHAINS) + 0.5) / _FOLLOWING_CHAINS
    picks = np.searchsorted(softmax(forward).cumsum(), marks).clip(max=len(forward) - 1)
    result = LogPartition(value, math.hypot(stderr, unexplained), -reverse, n_steps)
    return Estimate(result, [state[picks] for state in states])


def _is_precise(result: LogPartition, tolerance: float) -> bool:
    agree = abs(result.value - result.reverse) <= np.clip(tolerance, _LEAST_LEEWAY, 1)
    return agree and result.stderr <= np.clip(tolerance / 2, 0.04, 0.5)


def converged(
    anneal: Callable[[int], Estimate], n_units: int, max_steps: int, total_steps: float
) -> tuple[Estimate, bool]:
    """Anneal ever more slowly until both directions agree; also tell if a limit ended that."""
    # Small models can afford more precision, until their runs grow long as well.
    n_steps, tolerance = min(max(300, 2 * n_units), max_steps), n_units / 1000
    last_value = math.inf
    if 300 <= max_steps < 2 * n_units:  # the weak weights of a wide model often need far fewer
        if _is_precise((estimate := anneal(max_steps // 10)).result, _TRIAL_TOLERANCE):
            return estimate, False
        total_steps -= max_steps // 10
        n_steps = int(min(n_steps, total_steps))
    while True:
        result = (estimate := anneal(n_steps)).result
        # No length of run lifts the reverse value of a mode that the machine all but lacks.
        lacks_mode = result.reverse < result.value - _LACKING and abs(result.value - last_value) < 1
        if lacks_mode or _is_precise(result, tolerance):
            return estimate, False
        total_steps -= n_steps
        if (longer := int(min(3 * n_steps, max_steps, total_steps))) <= n_steps:
            return estimate, True
        n_steps, tolerance, last_value = longer, 3 * tolerance, result.value


def followed(
    before: Machine, last: Estimate, machine: Machine, anchors: Sequence[Array]
) -> Estimate | None:
    """Anneal from an earlier machine whose log Z is known, if that is quick and precise enough.

    The path is the straight line between their parameters. The reverse chains start at the
    `anchors`, so that they see any mode that has grown since.
    """
    xp, n_chains = machine.xp, len(last.samples[0])
    start, end = before.parameters.pack(xp), machine.parameters.pack(xp)
    between = Machine(xp, machine.units, start.zeros(xp))
    # The energy is linear in the parameters, apart from the units' own.
    change = Machine(xp, machine.units, start.viewing(end.flat - start.flat))

    def slope(states: States) -> Array:
        own = sum(
            units.energy(xp, state) for units, state in zip(machine.units, states, strict=True)
        )
        return own - change.energy(states)

    def anneal(states: States, shares: np.ndarray) -> np.ndarray:
        log_weights = xp.zeros(n_chains)
        for share, next_share in pairwise(shares.tolist()):
            xp.assign(between.parameters.flat, start.flat + share * change.parameters.flat)
            between.sweep(states)
            log_weights += (next_share - share) * slope(states)
        return xp.to_numpy(log_weights).astype(np.float64)

    forward = machine.with_carried(
        machine.new_states(n_chains), [*map(xp.copy, map(xp.asarray, last.samples))]
    )
    before.sweep(forward)
    n_steps = _BURN_IN + math.ceil(4 * xp.to_numpy(slope(forward)).var())
    if 3 * n_steps > last.result.n_steps:
        return None
    picks = xp.indices(np.arange(n_chains) % len(anchors[0]))
    backward = machine.with_carried(
        machine.new_states(n_chains), [anchor[picks] for anchor in anchors]
    )
    shares = np.linspace(0, 1, n_steps + 1)
    log_weights = (
        anneal(forward, shares),
        anneal(backward, np.append(np.ones(_BURN_IN), shares[::-1])),
    )
    states = [xp.to_numpy(forward[layer]) for layer in machine.carried]
    (value, stderr, reverse, _), samples = _estimate(*log_weights, states, n_steps)
    old = last.result
    result = LogPartition(
        old.value + value, math.hypot(old.stderr, stderr), old.reverse + reverse, old.n_steps
    )
    return (
        Estimate(result, samples)
        if _is_precise(result, max(sum(machine.sizes) / 1000, 0.5))
        else None
    )
