"""How a model finds its partition function, and what it keeps of it."""

import math
import time
import warnings
import zlib
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._backend import Array, get_backend
from .._core.inference import partition
from .._core.inference.anchors import Anchors
from .._core.inference.partition import Estimate, LogPartition
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters

#: The multiply-adds that AIS may always spend: about 2.5 seconds on two cores.
_LEAST_WORK = 6e10
#: What a unit costs beside its weights, in multiply-adds.
_UNIT_WORK = 80
_MOST_STEPS = 30_000
_MOST_STATES = 2**25
_CHEAP_STATES, _CHEAP_CELLS = 2**20, 2**28


class LogZRequest(NamedTuple):
    """The arguments of `log_partition`."""

    method: str = "auto"
    n_chains: int | str = "auto"
    n_steps: int | str = "auto"
    max_steps: int | str = "auto"
    seed: int | None = None


@dataclass
class KnownLogZ:
    """Results for one model, each after the `fingerprint` of the weights that it is for."""

    #: The one that the user has asked for in place of the default.
    refined: list | None = None
    #: It can be computed again, and so is no part of a saved model or of its hash.
    default: list | None = field(default=None, init=False)

    def get(self, fingerprint: int) -> LogPartition | None:
        """Return the best result for the weights as they are now, if there is one."""
        fitting = (known for known in (self.refined, self.default) if known)
        return next((LogPartition(*rest) for key, *rest in fitting if key == fingerprint), None)


def fingerprint(parameters: Parameters) -> int:
    """Tell one set of weights from another, even if the user assigned them."""
    checksum = 0
    for array in parameters.arrays:
        checksum = zlib.crc32(np.ravel(array, "K").data, checksum)
    return checksum


@dataclass
class LastAnnealing:
    """The latest default estimate for a model in training, from which the next one can start."""

    parameters: Parameters | None = None
    estimate: Estimate | None = None


@dataclass(frozen=True)
class Annealing:
    """Where an estimator computes log Z, and whether it says so."""

    device: str
    #: The estimator's name, if it is verbose.
    name: str | None = None
    last: LastAnnealing = field(default_factory=LastAnnealing)

    def log_z(
        self, host: Machine, anchors: Anchors, seed: int, rows_seen: int, request: LogZRequest
    ) -> tuple[LogPartition, bool]:
        """Enumerate or anneal; also tell whether the result is better than the default one."""
        n_units = sum(host.sizes)
        n_states = partition.count_states(host, partition.listed_layers(host))
        if request.method == "exact" and n_states > _MOST_STATES:
            raise ValueError(
                "An exact log Z can enumerate at most 25 binary units, but this model's "
                f"layers have {host.sizes} units. Use method='ais'."
            )
        cheap = n_states <= min(_CHEAP_STATES, _CHEAP_CELLS // n_units)
        if request.method == "exact" or (request.method == "auto" and cheap):
            return partition.exact_log_partition(self._on_device(host, float, seed)), True

        machine = self._on_device(host, np.float32, seed if request.seed is None else request.seed)
        n_chains = request.n_chains
        n_chains = int(np.clip(32_000 // n_units, 64, 1000) if n_chains == "auto" else n_chains)
        anchors = anchors.settled(machine)
        starts = anchors.carried(machine)
        if request == LogZRequest() and (estimate := self._from_last(machine, starts)):
            return self._keep(host, estimate), False
        anneal = partial(self._anneal, machine, anchors.bases(machine), starts, n_chains)
        if request.n_steps != "auto":
            return anneal(int(request.n_steps)).result, False
        affordable, max_steps = _affordable_steps(host, n_chains, rows_seen), request.max_steps
        limits = (affordable, affordable) if isinstance(max_steps, str) else (max_steps, math.inf)
        estimate, cut_short = partition.converged(anneal, n_units, *limits)
        _warn_of_disagreement(estimate.result, cut_short)
        if request == LogZRequest():
            return self._keep(host, estimate), False
        is_longer = request == LogZRequest(max_steps=max_steps) and limits[0] >= affordable
        return estimate.result, is_longer

    def _on_device(self, host: Machine, dtype: type, seed: int) -> Machine:
        xp = get_backend(self.device, dtype, (seed,))
        return Machine(xp, host.units, host.parameters.map(xp.asarray))

    def _anneal(
        self, machine: Machine, bases: list[Array], starts: list[Array], n_chains: int, n_steps: int
    ) -> Estimate:
        began = time.perf_counter()
        self._say(f"annealing {n_chains} chains each way, for {n_steps} steps")
        estimate = partition.annealed(machine, bases, starts, n_chains, n_steps)
        value, _, reverse, _ = estimate.result
        self._say(f"{value:.2f}, in reverse {reverse:.2f} ({time.perf_counter() - began:.2f} s)")
        return estimate

    def _from_last(self, machine: Machine, starts: list[Array]) -> Estimate | None:
        if self.last.parameters is None or self.last.estimate is None:
            return None
        if machine.parameters.whitening:  # the energy is not linear in it
            return None
        before = Machine(machine.xp, machine.units, self.last.parameters.map(machine.xp.asarray))
        if before.sizes != machine.sizes:
            return None
        if estimate := partition.followed(before, self.last.estimate, machine, starts):
            self._say(f"{estimate.result.value:.2f}, from the last estimate")
        return estimate

    def _keep(self, host: Machine, estimate: Estimate) -> LogPartition:
        self.last.parameters, self.last.estimate = host.parameters.map(np.copy), estimate
        return estimate.result

    def _say(self, words: str) -> None:
        if self.name:
            print(f"[{self.name}] log Z: {words}")


def _affordable_steps(machine: Machine, n_chains: int, rows_seen: int) -> int:
    """Return the steps that take less work than the training did, or than `_LEAST_WORK`."""
    n_weights = sum(math.prod(matrix.shape) for matrix in [*machine.weights, *machine.couplings])
    if machine.parameters.convolution:  # each weight serves every place
        n_weights = len(machine.weights[0]) * machine.sizes[1]
    unit_work = _UNIT_WORK * sum(machine.sizes) * (10 if machine.couplings else 1)
    work = max(_LEAST_WORK, rows_seen * (n_weights + unit_work))
    return int(np.clip(work / (2 * n_chains * (2 * n_weights + unit_work)), 10, _MOST_STEPS))


def _warn_of_disagreement(result: LogPartition, cut_short: bool) -> None:
    if abs(result.value - result.reverse) <= 1:
        return
    advice = (
        f"Call log_partition with a larger max_steps, such as {10 * result.n_steps}."
        if cut_short
        else "The model all but lacks a mode of its training rows, so trust the forward value."
    )
    warnings.warn(
        f"After {result.n_steps} steps, AIS puts log Z at {result.value:.2f} going forward but "
        f"{result.reverse:.2f} in reverse, so scores may be off by as much. {advice}",
        ConvergenceWarning,
        stacklevel=5,
    )
