"""The epochs of one model: settings, history, early stopping and resuming."""

import math
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.inference import known_cells
from .._core.network import targets_of
from .._core.optimizers import SGD, Adam
from .._core.parameters import Parameters
from .._core.rows import Rows
from .._core.training import Objective, Trainer
from .base import BaseModel, Run
from .declaration import parameter
from .rules import NON_NEGATIVE

Metrics = dict[str, float]
_ONLINE_BATCH_SIZE = 32
_LEAST_PROBE_ROWS, _MOST_PROBE_ROWS = 48, 256
_PROBE_CELLS = 2**22
_PROBE_ROWS_BESIDE_VALIDATION = 10_000
_SATURATED_FIELD = 10


def weight_decay_parameter() -> Any:
    """Declare a `weight_decay` that is off by default."""
    return parameter(
        default=0.0,
        rule=NON_NEGATIVE,
        doc="The weights shrink by ``learning_rate * weight_decay`` of their size per update.",
    )


class TrainedModel(BaseModel):
    """An estimator with one set of parameters, which one optimizer trains."""

    def _optimizer(self) -> type[SGD]:
        return Adam

    def _epochs_for(self, n_updates: float, n_rows: int, least: int, most: int) -> int:
        """Return the number of epochs that comes nearest to a number of updates.

        A model inside another has a `budget` of updates and epochs, which caps both.
        """
        most_updates, most_epochs = self._state.get("budget", (n_updates, most))
        n_epochs = round(min(n_updates, most_updates) * self.batch_size_ / n_rows)
        return min(max(n_epochs, least), most, most_epochs)

    def _auto_batch_size(self, n_rows: int) -> int:
        raise NotImplementedError

    def _auto_n_iter(self, n_rows: int) -> int:
        raise NotImplementedError

    def _auto_learning_rate(self, n_inputs: int) -> float:
        raise NotImplementedError

    def _initial_parameters(self, run: Run) -> Parameters:
        """Return the parameters from which training starts, on the host."""
        raise NotImplementedError

    def _parameters(self) -> Parameters:
        """Return the fitted parameters, on the host."""
        raise NotImplementedError

    def _store(self, parameters: Parameters, run: Run) -> None:
        """Set the fitted attributes that hold host `parameters`."""
        raise NotImplementedError

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        """Return what training maximizes over packed `parameters`."""
        raise NotImplementedError

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        """Return an epoch's history, beginning with a loss on the training rows `probe`."""
        raise NotImplementedError

    def _first_field(self, parameters: Parameters, xp: Backend, inputs: Array) -> Array:
        """Return the field that some inputs put on the first hidden layer."""
        return xp.affine(inputs, parameters.weights[0], parameters.biases[1])

    def _chance_loss(self, probe: Rows) -> float:
        """Return the loss of ignoring the inputs: here, the variance of what is predicted."""
        xp, mean = probe.xp, probe.xp.asarray(probe.column_means()[-1])

        def squared_distance(targets: Array) -> Array:
            distances, free = known_cells(xp, targets - mean)
            return (distances**2).sum(axis=1) / (1 - free).sum(axis=1).clip(min=1)

        return probe.mean(lambda *batch: squared_distance(targets_of(xp, batch)))

    def _learn(self, run: Run, name: str = "training") -> None:
        done = getattr(self, "n_iter_", 0)
        xp = get_backend(self.device, np.float32, (self._state["seed"],)).spawn(done)
        run = replace(run, rows=replace(run.rows, xp=xp).cached())
        epoch_rows = self._note_rows(run.rows, run.online)
        n_epochs = self._choose_settings(run.rows, run.online)
        trainer = self._trainer(run, n_epochs)
        size = max(
            min(run.rows.n_rows // 4, _PROBE_CELLS // run.rows.width, _MOST_PROBE_ROWS),
            _LEAST_PROBE_ROWS,
        )
        probe = run.rows.sample(size if run.validation is None else _PROBE_ROWS_BESIDE_VALIDATION)
        record = _Record(trainer, self.early_stopping and not run.online, n_epochs)

        def snapshot() -> TrainedModel:
            model = copy(self)
            model.history_ = deepcopy(getattr(self, "history_", {}))
            model._keep(record, run, deepcopy(trainer.checkpoint()))
            return model

        # Overflow shows in the metrics, and becomes an error that names its cause.
        with run.progress.task(name, n_epochs) as progress, np.errstate(all="ignore"):
            epochs = trainer.epochs(run.rows, n_epochs, epoch_rows)
            try:
                for epoch in range(n_epochs):
                    context = progress.begin_epoch()
                    next(epochs)
                    metrics = self._measure(trainer.result, probe, run.validation)
                    if not all(map(math.isfinite, metrics.values())):
                        raise self._divergence("diverged")
                    record.add(metrics)
                    stop = progress.end_epoch(context, done + epoch + 1, metrics, snapshot)
                    if stop or record.epochs_since_best >= self.n_iter_no_change:
                        break
            except KeyboardInterrupt:
                if record.history:
                    self._keep(record, run)
                raise
            if record.history and not run.online:
                self._check_not_collapsed(record, probe)
            self._keep(record, run)

    def _note_rows(self, rows: Rows, online: bool) -> float:
        """Note the rows, and return how many an epoch draws: one per mean weight."""
        weight = rows.n_rows if rows.weights is None else float(rows.weights.sum())
        n_rows = rows.n_rows + (self._state.get("n_rows", 0) if online else 0)
        total = weight + (self._state.get("weight", 0) if online else 0)
        self._remember(n_rows=n_rows, weight=total)
        return weight * (n_rows / total) if online else rows.n_rows

    def _choose_settings(self, rows: Rows, online: bool) -> int:
        """Resolve every 'auto', and return the number of epochs."""

        def setting(name: str, size: int) -> Any:
            value = getattr(self, name)
            return getattr(self, f"_auto_{name}")(size) if isinstance(value, str) else value

        if not online:
            self.batch_size_ = int(min(setting("batch_size", rows.n_rows), rows.n_rows))
        elif self.batch_size == "auto":
            self.batch_size_ = getattr(self, "batch_size_", _ONLINE_BATCH_SIZE)
        else:
            self.batch_size_ = int(self.batch_size)
        self.learning_rate_ = float(setting("learning_rate", rows.width))
        self.weight_decay_ = float(setting("weight_decay", self._state["n_rows"]))
        return 1 if online else int(setting("n_iter", rows.n_rows))

    def _trainer(self, run: Run, n_epochs: int) -> Trainer:
        """Return a trainer that is where the last one left off."""
        fitted = self.__sklearn_is_fitted__()
        start = self._parameters() if fitted else self._initial_parameters(run)
        horizon = None if run.online else n_epochs * run.rows.n_rows
        trainer = Trainer(
            self._objective(start.pack(run.rows.xp), run),
            self._optimizer(),
            batch_size=self.batch_size_,
            rate=self.learning_rate_,
            decays=self.learning_rate_schedule == "linear",
            horizon=horizon,
            weight_decay=self.weight_decay_,
            average=getattr(self, "average", True),
        )
        if fitted:
            trainer.resume(self._state["training"])
        return trainer

    def _keep(self, record: "_Record", run: Run, checkpoint: dict | None = None) -> None:
        """Make the recorded epochs part of the fitted model."""
        xp, dtype = run.rows.xp, self._state["dtype"]
        self._remember(training=checkpoint or record.trainer.checkpoint())
        self._store(
            record.best.map(lambda array: xp.to_numpy(array).astype(dtype, copy=False)), run
        )
        done, history = getattr(self, "n_iter_", 0), dict(getattr(self, "history_", {}))
        for name in {**history, **(record.history[0] if record.history else {})}:
            values = history[name] if name in history else [math.nan] * done
            # A copy for each call of partial_fit would take quadratic time.
            history[name] = values if run.online and len(values) == done else values[:done]
            history[name] += [metrics.get(name, math.nan) for metrics in record.history]
        self.history_ = history
        self.n_iter_ = done + len(record.history)

    def _check_not_collapsed(self, record: "_Record", probe: Rows) -> None:
        loss = next(iter(record.history[-1 - record.epochs_since_best].values()))
        chance, inputs = self._chance_loss(probe), probe.take(np.arange(min(probe.n_rows, 32)))[0]
        field = self._first_field(record.best, probe.xp, known_cells(probe.xp, inputs).values)
        saturated = float(abs(field).sum()) > _SATURATED_FIELD * math.prod(field.shape)
        leeway = 10 if record.trainer.optimizer_steps >= 10 else 1000  # first steps may overshoot
        if loss > leeway * (chance + 0.1) or (saturated and loss > 0.95 * chance + 1e-6):
            raise self._divergence("collapsed: it does no better than ignoring its input")

    def _divergence(self, what: str) -> ValueError:
        name = self._state.get("rate_name", "learning_rate")
        return ValueError(
            f"Training of the {type(self).__name__} {what}. "
            f"Lower {name}, which was {self.learning_rate_:g}."
        )


class _Record:
    """The finished epochs, and the parameters of the best, which may just be the last."""

    def __init__(self, trainer: Trainer, by_validation: bool, n_epochs: int) -> None:
        self.trainer, self._by_validation, self._n_epochs = trainer, by_validation, n_epochs
        self.history: list[Metrics] = []
        self.best = trainer.result
        self.epochs_since_best = 0

    def add(self, metrics: Metrics) -> None:
        self.epochs_since_best += 1
        if not (self._by_validation and self.history) or (
            metrics["validation_loss"] < self.history[-self.epochs_since_best]["validation_loss"]
        ):
            self.best = result = self.trainer.result
            if len(self.history) + 1 < self._n_epochs:  # else nothing will change it
                self.best = result.viewing(self.trainer.xp.copy(result.flat))
            self.epochs_since_best = 0
        self.history.append(metrics)
