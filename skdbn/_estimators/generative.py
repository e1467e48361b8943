"""Sampling from a fitted machine, and its partition function."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._backend import Array, Backend, get_backend
from .._core import partition
from .._core.inference import known_cells
from .._core.machine import Clamp, Machine
from .._core.partition import LogPartition
from .._core.sampling import Starts, run_chains
from .blockwise import map_rows
from .dataset import dense, has_gaps
from .frames import build
from .machine_model import MachineModel
from .reading import as_table
from .rules import AUTO, integer, options

_MOST_STATES = 2**25
_CHEAP_STATES, _CHEAP_CELLS = 2**20, 2**30
_EXACT_SAMPLING_STATES = 2**12
_TEMPERED_WEIGHTS = 10_000


def _is_enumerable(machine: Machine) -> bool:
    n_states = partition.count_states(machine, machine.odd)
    return not machine.couplings and n_states <= _EXACT_SAMPLING_STATES


class GenerativeModel(MachineModel):
    """A machine from which rows can be drawn."""

    def _check_some_rows(self, rows: Any, name: str) -> np.ndarray:
        """Check rows that may also come as one vector, or without the fitted column names."""
        if not hasattr(rows, "columns"):
            rows = np.atleast_2d(dense(as_table(rows)))
            if rows.shape[1] != self.n_features_in_:
                raise ValueError(f"{name} has {rows.shape[1]} columns, not {self.n_features_in_}.")
            if (frame := self._state.get("frame")) is not None:
                rows = build(frame, list(rows.T), [None] * rows.shape[1])
        rows = self._check_rows(rows).astype(float)
        if has_gaps(rows) and name == "init":
            raise ValueError("init has missing values. To draw those, pass the rows as given.")
        return rows

    def _check_request(
        self, n_samples: int | None, given: Any, init: Any, labels: Any
    ) -> tuple[int, list[Any]]:
        """Settle the number of samples, and give each array a row for every sample."""
        if given is not None:
            given = self._check_some_rows(given, "given")
        if init is not None:
            init = self._check_some_rows(init, "init")
        arrays = {"given": given, "init": init, "y": labels}
        lengths = {name: len(array) for name, array in arrays.items() if array is not None}
        n_samples = max(lengths.values(), default=1) if n_samples is None else n_samples
        integer(1).check("n_samples", n_samples)
        for name, length in lengths.items():
            if length not in (1, n_samples):
                raise ValueError(f"{name} must have 1 or n_samples={n_samples} rows, got {length}.")
            arrays[name] = np.broadcast_to(arrays[name], (n_samples, arrays[name].shape[1]))
        return n_samples, list(arrays.values())

    def _clamps(self, xp: Backend, rows: slice, given: Any, labels: Any) -> dict[int, Clamp]:
        clamps = {}
        if given is not None:
            clamps[0] = known_cells(xp, xp.asarray(self._scaling().apply(given[rows])))
        if labels is not None:
            clamps[2] = Clamp(xp.asarray(labels[rows]), xp.zeros(*labels[rows].shape))
        return clamps

    def _as_samples(self, states: np.ndarray, given: Any) -> Any:
        """Return visible states in the user's units and container."""
        samples = self._scaling().undo(states, np.dtype(self._state["dtype"]), drawn=True)
        if given is not None:
            samples = np.where(np.isnan(given), samples, given)
        return self._in_container(samples, drawn=True)

    def _starts(self, machine: Machine, exact: bool) -> Starts:
        if exact:
            return Starts.exhaustive(machine)
        return Starts(machine, self._carried(machine, self._state["anchors"]), 0.0)

    def _sample(
        self,
        n_samples: int | None,
        given: Any,
        init: Any,
        n_steps: int | str,
        n_temperatures: int | str,
        random_state: Any,
        labels: np.ndarray | None = None,
    ) -> Any:
        """Draw rows; `labels` holds states at which the last layer is clamped."""
        xp = get_backend(self.device, np.float32, (self._seed(random_state),))
        (integer(1) | AUTO).check("n_steps", n_steps)
        (integer(1) | AUTO).check("n_temperatures", n_temperatures)
        n_samples, (given, init, labels) = self._check_request(n_samples, given, init, labels)

        machine, scaling = self._machine(xp), self._scaling()
        anchors = self._state["anchors"]
        exact = init is None and _is_enumerable(machine)
        starts = self._starts(machine, exact)
        matrices = [*machine.weights, *machine.couplings]
        small = sum(math.prod(matrix.shape) for matrix in matrices) <= _TEMPERED_WEIGHTS
        tempers = small and not exact and init is None
        n_rungs = (10 if tempers else 1) if n_temperatures == "auto" else int(n_temperatures)
        steps = (
            (1 if exact else 300 if n_rungs > 1 else 1000) if n_steps == "auto" else int(n_steps)
        )

        bases = self._bases(machine, anchors) if n_rungs > 1 else []

        def draw(xp: Backend, rows: slice) -> Array:
            local, n_rows = machine.on(xp), rows.stop - rows.start
            clamps = self._clamps(xp, rows, given, labels)
            states = starts.pick(local, n_rows, clamps)
            if init is not None:
                local.sweep(states, local.even, clamps=clamps)
                xp.assign(states[0], xp.asarray(scaling.apply(init[rows])))
                local.sweep(states, local.odd)
            run_chains(local, states, clamps, steps, bases, n_rungs)
            return states[0]

        width = max(4 * n_rungs * sum(machine.sizes), len(starts.candidates[0]))
        return self._as_samples(map_rows(xp, draw, n_samples, width), given)

    def _log_partition(
        self,
        method: str,
        n_chains: int | str,
        n_steps: int | str,
        max_steps: int,
        random_state: Any,
    ) -> LogPartition:
        self._check_fitted()
        options("auto", "exact", "ais").check("method", method)
        (integer(2) | AUTO).check("n_chains", n_chains)
        (integer(1) | AUTO).check("n_steps", n_steps)
        integer(1).check("max_steps", max_steps)
        seed = self._state["seed"] if random_state is None else self._seed(random_state)
        machine = self._machine(get_backend(self.device, np.float32, (seed,)))
        n_units = sum(machine.sizes)
        n_states = partition.count_states(machine, partition.listed_layers(machine))
        if method == "exact" and n_states > _MOST_STATES:
            raise ValueError(
                "An exact log Z can enumerate at most 25 binary units, but this model's "
                f"layers have {machine.sizes} units. Use method='ais'."
            )
        cheap = n_states <= min(_CHEAP_STATES, _CHEAP_CELLS // n_units)
        if method == "exact" or (method == "auto" and cheap):
            return partition.exact_log_partition(self._machine(get_backend(self.device, float)))

        chains = int(np.clip(32_000 // n_units, 64, 1000) if n_chains == "auto" else n_chains)
        anchors = self._state["anchors"]
        run = machine, self._bases(machine, anchors), self._carried(machine, anchors), chains
        if n_steps != "auto":
            return partition.annealed_log_partition(*run, int(n_steps))
        result = partition.converged_log_partition(*run, max_steps)
        if abs(result.value - result.reverse) > 1:
            warnings.warn(
                f"After {result.n_steps} steps, AIS puts log Z at {result.value:.2f} going "
                f"forward but {result.reverse:.2f} in reverse, so scores may be off by as much. "
                "Call log_partition with a larger max_steps or n_chains.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return result
