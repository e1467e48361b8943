"""A machine as a probability distribution: its log Z, its scores and its samples."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .._backend import Array, Backend, get_backend
from .._core.inference.mean_field import (
    MeanField,
    conditioned,
    known_cells,
    log_marginal,
    sum_out_gaps,
)
from .._core.inference.partition import LogPartition, count_states
from .._core.inference.sampling import Starts, run_chains
from .._core.model.clamp import Clamp
from .._core.model.machine import Machine
from .._data.blockwise import map_rows
from .._data.codec import Codec
from .._data.dataset import Dataset, dense, has_gaps, precision
from .log_z import Annealing, LogZRequest, fingerprint
from .machine import MachineModel, backend_for, widest_layer

_EXACT_SAMPLING_STATES = 2**12
_TEMPERED_WEIGHTS = 10_000
_MOST_SUMMED_UNITS = 12
_GAP_SWEEPS = 100


class SampleRequest(NamedTuple):
    """The arguments of `sample`. Each array holds numbers, and a row for every sample."""

    n_samples: int
    seed: int
    given: np.ndarray | None = None
    init: np.ndarray | None = None
    #: The states at which the label is clamped.
    labels: np.ndarray | None = None
    n_steps: int | str = "auto"
    n_temperatures: int | str = "auto"

    def clamps(self, xp: Backend, codec: Codec, rows: slice) -> dict[int, Clamp]:
        """Return what is held fixed in some of the samples."""
        clamps = {}
        if self.given is not None:
            clamps[0] = known_cells(xp, xp.asarray(codec.scaling.apply(self.given[rows])))
        if self.labels is not None:
            clamps[2] = Clamp(xp.asarray(self.labels[rows]), xp.zeros(*self.labels[rows].shape))
        return clamps

    def table(self, codec: Codec, states: np.ndarray) -> Any:
        """Return visible states in the user's units and container."""
        samples = codec.possible(codec.numbers(states, True, np.dtype(codec.dtype)), (self.seed,))
        if self.given is not None:
            samples = np.where(np.isnan(self.given), samples, self.given)
        return codec.columns.write(samples, drawn=True)


@dataclass(frozen=True)
class Density:
    """The distribution of a machine's first layer, computed on the device of its `annealing`."""

    model: MachineModel
    annealing: Annealing

    @property
    def device(self) -> str:
        """Where to compute."""
        return self.annealing.device

    def log_partition(self, request: LogZRequest | None = None) -> LogPartition:
        """Return the log Z that scores use, or else the one that is asked for."""
        model, request = self.model, request or LogZRequest()
        key, is_default = fingerprint(model.parameters), request == LogZRequest()
        if is_default and (result := model.log_z.get(key)):
            return result
        host = Machine(get_backend("cpu"), model.units, model.parameters)
        rows_seen = model.training.checkpoint.rows_seen if model.training.checkpoint else 0
        result, is_better = self.annealing.log_z(
            host, model.anchors, model.seed, rows_seen, request
        )
        if is_default:
            model.log_z.default = [key, *result]
        elif is_better:
            model.log_z.refined = [key, *result]
        return result

    def log_densities(self, X: Any) -> np.ndarray:
        """Return each row's ``log p(known cells) + log Z`` in the user's units, or a bound."""
        model, codec = self.model, self.model.state_codec
        machine = model.machine(xp := backend_for(X, self.device))
        inference, jacobians = model.mean_field(machine), codec.log_jacobians

        def complete(xp: Backend, states: Array) -> Array:
            return _log_density(inference, states) - float(jacobians.sum())

        def with_gaps(xp: Backend, states: Array) -> Array:
            known = known_cells(xp, states)
            bound = model.mean_field(machine, gaps=True).bound(known)
            return bound - (1 - known.free) @ xp.asarray(jacobians)

        return codec.map_states(xp, X, complete, with_gaps, widest_layer(machine))

    def energies(self, X: Any, H: np.ndarray) -> np.ndarray:
        """Return an RBM's E(x, h) in the user's units, with the gaps summed out."""
        codec, machine = self.model.state_codec, self.model.machine(backend_for(X, self.device))

        def compute(xp: Backend, rows: slice) -> Array:
            states = [xp.asarray(codec.scaling.apply(X[rows])), xp.asarray(H[rows])]
            if not has_gaps(X[rows]):
                return machine.energy(states) + float(codec.log_jacobians.sum())
            known = known_cells(xp, states[0])
            states[0] = xp.copy(known.values)
            summed = sum_out_gaps(machine, states, known)
            jacobian = (1 - known.free) @ xp.asarray(codec.log_jacobians)
            return machine.energy(states) - summed + jacobian

        return map_rows(machine.xp, compute, len(H), max(*machine.sizes, codec.gap_cells))

    def scores(self, X: Any) -> np.ndarray:
        """Return each row's log-likelihood, or a lower bound on it."""
        return self.log_densities(X) - self.log_partition().value

    def filled(self, X: Any, seed: int | None) -> Any:
        """Return rows with expected values in their gaps, or with draws if there is a `seed`."""
        model, codec, filled = self.model, self.model.state_codec, X.astype(precision(X))
        if not Dataset.of(X).gaps:
            return filled
        xp, incomplete = (
            backend_for(X, self.device, seed or 0),
            np.flatnonzero(np.isnan(filled.sum(axis=1))),
        )

        def infer(xp: Backend, states: Array) -> Array:
            if seed is None:
                return model.complete(xp, states)
            inference = model.mean_field(model.machine(xp), gaps=True)
            return inference.draw(known_cells(xp, states), _GAP_SWEEPS)[0]

        def fill(block: slice) -> None:
            rows = dense(filled[incomplete[block]])
            states = infer(xp.spawn(block.start), xp.asarray(codec.scaling.apply(rows)))
            guesses = codec.numbers(xp.to_numpy(states), seed is not None, rows.dtype)
            codec.possible(guesses, None if seed is None else (seed, block.start))
            guesses[:, codec.empty_columns] = 0
            at_row, at_column = np.nonzero(np.isnan(rows))
            filled[incomplete[block][at_row], at_column] = guesses[at_row, at_column]

        xp.map(fill, xp.row_blocks(len(incomplete), max(codec.gap_cells, *model.sizes)))
        return filled

    def chances(self, X: Any, column: int, values: np.ndarray) -> np.ndarray:
        """Return each row's probabilities of a column's `values`, given its other cells."""
        rows, scores = np.array(dense(X), float), []
        for value in values:
            rows[:, column] = value
            scores.append(self.log_densities(rows))
        return softmax(np.column_stack(scores), axis=1)

    def sample(self, request: SampleRequest) -> Any:
        """Draw rows, each from its own chain."""
        return request.table(self.model.state_codec, self.sample_states(request))

    def sample_states(self, request: SampleRequest) -> np.ndarray:
        """Draw states of the first layer."""
        anchors, codec, init = self.model.anchors, self.model.state_codec, request.init
        machine = self.model.machine(xp := get_backend(self.device, np.float32, (request.seed,)))
        exact = init is None and _is_enumerable(machine)
        anchors = anchors.settled(machine.on(xp.spawn())) if init is None and not exact else anchors
        starts = (
            Starts.exhaustive(machine) if exact else Starts(machine, anchors.carried(machine), 0)
        )
        # Bins are coarse enough for plain chains to mix, and tables ask for many rows.
        tempers = _is_small(machine) and not (exact or codec.bins) and init is None
        n_rungs = _unless_auto(request.n_temperatures, 10 if tempers else 1)
        n_steps = _unless_auto(
            request.n_steps, 1 if exact else 300 if n_rungs > 1 or codec.bins else 1000
        )
        bases = anchors.bases(machine) if n_rungs > 1 else []

        def draw(xp: Backend, rows: slice) -> Array:
            local, clamps = machine.on(xp), request.clamps(xp, codec, rows)
            if 0 in clamps:
                clamps[0] = conditioned(local, clamps[0])
            states = starts.pick(local, rows.stop - rows.start, clamps)
            if init is not None:
                local.sweep(states, local.even, clamps=clamps)
                xp.assign(states[0], xp.asarray(codec.scaling.apply(init[rows])))
                local.sweep(states, local.odd)
            run_chains(local, states, clamps, n_steps, bases, n_rungs)
            return states[0]

        width = max(4 * n_rungs * sum(machine.sizes), len(starts.candidates[0]))
        if request.given is not None and machine.parameters.whitening:
            width = max(width * codec.n_real // 8, n_rungs * codec.gap_cells)
        return map_rows(xp, draw, request.n_samples, width)


def _log_density(inference: MeanField, visible: Array) -> Array:
    """Return ``log p + log Z`` of complete states: exactly where that is cheap, or else a bound."""
    machine = inference.machine
    if not machine.couplings:
        is_rbm = len(machine.layers) == 2
        return -machine.free_energy([visible], machine.odd) if is_rbm else inference.bound(visible)
    if machine.sizes[1] <= _MOST_SUMMED_UNITS:
        return log_marginal(machine, machine.xp.copy(visible))
    return inference.bound(machine.xp.copy(visible))


def _is_enumerable(machine: Machine) -> bool:
    return not machine.couplings and count_states(machine, machine.odd) <= _EXACT_SAMPLING_STATES


def _is_small(machine: Machine) -> bool:
    matrices = [*machine.weights, *machine.couplings]
    n_weights = sum(math.prod(matrix.shape) for matrix in matrices)
    return n_weights <= _TEMPERED_WEIGHTS and not machine.parameters.convolution


def _unless_auto(value: int | str, automatic: int) -> int:
    return automatic if value == "auto" else int(value)
