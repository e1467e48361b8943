"""What goes into `history_` after each epoch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from .._backend import Array
from .._core.inference import diagnostics
from .._core.inference.anchors import known_means
from .._core.inference.mean_field import MeanField, known_cells
from .._core.learning.backpropagation import targets_of
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters
from .._core.model.units import UNITS, Categorical, Units
from .._core.rows import Rows
from .._models.machine import MachineModel
from .run import Run

Metrics = dict[str, float]
#: Given parameters on the device, the function from a batch's inputs to a model's outputs.
Predictor = Callable[[Parameters], Callable[[Array], Array]]


class Measure(NamedTuple):
    """How one kind of model is measured."""

    #: Of parameters, some training rows and any validation rows; the first is the training loss.
    metrics: Callable[[Parameters, Rows, Rows | None], Metrics]
    #: The training loss of a model that ignores its inputs.
    chance: Callable[[Rows], float]
    #: Where the first hidden layer's bias is among the biases.
    first_hidden: int


def reconstruction(model: MachineModel, run: Run) -> Measure:
    """Measure how well a machine restores its training rows, and fills in held-out ones."""

    def metrics(parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        xp = probe.xp
        inference = model.mean_field(Machine(xp, model.units, parameters))
        scale = xp.lib.exp(parameters.log_scales[0]) if parameters.log_scales else 1.0

        def mean(rows: Rows, measure: Callable[..., Array], *settings: Array) -> float:
            gaps = run.gaps if rows is probe else run.validation_gaps

            def of_rows(X: Array) -> Array:
                states = xp.copy(X) / scale
                return measure(inference, known_cells(xp, states) if gaps else states, *settings)

            return rows.mean(of_rows)

        found = {"reconstruction_error": mean(probe, diagnostics.reconstruction_error, scale)}
        if validation is not None:
            loss = mean(validation, diagnostics.held_out_error, scale, model.codec.unit_columns)
            gap = mean(probe, MeanField.bound) - mean(validation, MeanField.bound)
            found |= {"validation_loss": loss, "free_energy_gap": gap}
        return found

    shared = model.parameters.convolution is not None  # then no bias knows a column's own mean
    return Measure(metrics, lambda probe: _variance(probe, run.gaps, shared), first_hidden=1)


def squared_error(predictor: Predictor, name: str, first_hidden: int) -> Measure:
    """Measure the mean squared distance from the targets, or else from the inputs."""

    def metrics(parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        predict = predictor(parameters)

        def error(*batch: Array) -> Array:
            return ((predict(batch[0]) - targets_of(probe.xp, batch)) ** 2).mean(axis=1)

        sets = {name: probe, "validation_loss": validation}
        return {key: rows.mean(error) for key, rows in sets.items() if rows is not None}

    return Measure(metrics, lambda probe: _variance(probe, gaps=False), first_hidden)


def log_loss(
    predictor: Predictor, first_hidden: int, units: Units = UNITS["categorical"]
) -> Measure:
    """Measure the fields of a label on the labeled rows, or those of binary labels side by side."""
    is_one_label = isinstance(units, Categorical)

    def metrics(parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        predict = predictor(parameters)

        def loss_and_hits(X: Array, labels: Array) -> list[Array]:
            scores = predict(X)
            if is_one_label:
                labeled, hits = labels.sum(axis=1), scores.argmax(axis=1) == labels.argmax(axis=1)
            else:
                labeled, hits = 1 + 0 * labels[:, 0], ((scores > 0) == (labels > 0)).all(axis=1)
            return [units.loss(probe.xp, scores, labels) * labeled, hits * labeled, labeled]

        loss, _, labeled = probe.means(loss_and_hits)
        found = {"loss": loss / max(labeled, 1e-9)}
        if validation is not None:
            found["validation_loss"], found["validation_score"], _ = validation.means(loss_and_hits)
        return found

    def entropy(probe: Rows) -> float:
        shares = probe.column_means()[1]
        if is_one_label:
            return float(entr(shares / max(shares.sum(), 1e-9)).sum())
        return float((entr(shares) + entr(1 - shares.clip(max=1))).sum())

    return Measure(metrics, entropy, first_hidden)


def _variance(probe: Rows, gaps: bool, shared: bool = False) -> float:
    """Return the targets' or else the inputs' variance, around each mean or a `shared` one."""
    xp, means = probe.xp, known_means(probe, gaps)[-1]
    mean = xp.asarray(np.nanmean(means, keepdims=True) if shared else means)

    def squared_distance(*batch: Array) -> Array:
        distances, free, _ = known_cells(xp, targets_of(xp, batch) - mean)
        return (distances**2).sum(axis=1) / (1 - free).sum(axis=1).clip(min=1)

    return probe.mean(squared_distance)
