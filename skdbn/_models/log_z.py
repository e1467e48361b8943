"""How a model finds its partition function, and what it keeps of it."""

import warnings
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._backend import get_backend
from .._core.inference import partition
from .._core.inference.anchors import Anchors
from .._core.inference.partition import LogPartition
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters

MAX_STEPS = 30_000
_MOST_STATES = 2**25
_CHEAP_STATES, _CHEAP_CELLS = 2**20, 2**30


class LogZRequest(NamedTuple):
    """The arguments of `log_partition`."""

    method: str = "auto"
    n_chains: int | str = "auto"
    n_steps: int | str = "auto"
    max_steps: int = MAX_STEPS
    seed: int | None = None

    @property
    def refines_default(self) -> bool:
        """Whether the result is to take the default one's place in the scores."""
        longer = self.max_steps > MAX_STEPS and self._replace(max_steps=MAX_STEPS) == LogZRequest()
        return longer or self.method == "exact"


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


def compute_log_z(
    host: Machine, anchors: Anchors, device: str, seed: int, request: LogZRequest
) -> LogPartition:
    """Enumerate the states where that is cheap or asked for, and otherwise anneal."""

    def on_device(dtype: type) -> Machine:
        xp = get_backend(device, dtype, (seed if request.seed is None else request.seed,))
        return Machine(xp, host.units, host.parameters.map(xp.asarray))

    n_units = sum(host.sizes)
    n_states = partition.count_states(host, partition.listed_layers(host))
    if request.method == "exact" and n_states > _MOST_STATES:
        raise ValueError(
            "An exact log Z can enumerate at most 25 binary units, but this model's "
            f"layers have {host.sizes} units. Use method='ais'."
        )
    cheap = n_states <= min(_CHEAP_STATES, _CHEAP_CELLS // n_units)
    if request.method == "exact" or (request.method == "auto" and cheap):
        return partition.exact_log_partition(on_device(float))

    machine, n_chains = on_device(np.float32), request.n_chains
    n_chains = int(np.clip(32_000 // n_units, 64, 1000) if n_chains == "auto" else n_chains)
    run = machine, anchors.bases(machine), anchors.carried(machine), n_chains
    if request.n_steps != "auto":
        return partition.annealed_log_partition(*run, int(request.n_steps))
    result = partition.converged_log_partition(*run, request.max_steps)
    if abs(result.value - result.reverse) > 1:
        warnings.warn(
            f"After {result.n_steps} steps, AIS puts log Z at {result.value:.2f} going "
            f"forward but {result.reverse:.2f} in reverse, so scores may be off by as much. "
            "Call log_partition with a larger max_steps.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return result
