"""The data of one call of `fit` or `partial_fit`: on the host, and on its way to the device."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from .._backend import Array, Backend, get_backend
from .._core.rows import Rows
from .._data.codec import Codec, Compute
from .._data.dataset import Dataset
from .._models.training import Training
from .progress import Progress


def gather[Part](part: type[Part], estimator: Any, **others: Any) -> Part:
    """Fill a dataclass with an estimator's parameters of the same names, and with `others`."""
    names = {own.name for own in fields(part)}  # type: ignore[arg-type]
    parameters = {name: value for name, value in vars(estimator).items() if name in names}
    return part(**parameters | others)


def draw_seed(random_state: Any) -> int:
    """Draw the seed of a random stream."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def held_out_share(estimator: Any) -> float:
    """Return the share of the rows that an estimator sets aside when there is no `X_val`."""
    return estimator.validation_fraction if estimator.early_stopping else 0.0


@dataclass(frozen=True)
class Data:
    """Checked rows on the host, with the codec that reads them."""

    codec: Codec
    train: Dataset
    validation: Dataset | None
    #: Whether the call is one of `partial_fit`.
    online: bool
    seed: int
    device: str
    progress: Progress
    #: Turns some of the data sets' targets into states.
    target_states: Callable[[np.ndarray], np.ndarray] = np.asarray

    def run(self, held_out: float) -> Run:
        """Set a share of the rows aside for validation, if need be, and open the way up."""
        xp = get_backend(self.device, np.float32, (self.seed,))
        train, validation = self.train, self.validation
        if held_out and validation is None and not self.online:
            train, validation = train.split(held_out, np.random.default_rng(xp.seed))
        if not self.online:
            train = train.half_labeled()
        return Run(
            self.codec,
            self.codec.rows(xp, train, self.target_states),
            self.codec.rows(xp, validation, self.target_states).local() if validation else None,
            self.online,
            self.seed,
            self.progress,
            train.gaps,
            bool(validation and validation.gaps),
            train.labeled is not None,
            train.y[train.index] if train.y is not None and train.y.ndim == 1 else None,
        )


@dataclass(frozen=True)
class Run:
    """Rows for one model to learn from, as they reach the device."""

    codec: Codec
    rows: Rows
    validation: Rows | None
    online: bool
    seed: int
    progress: Progress
    gaps: bool = False
    validation_gaps: bool = False
    partly_labeled: bool = False
    #: Each row's class, or -1 if it has none.
    labels: np.ndarray | None = None
    #: What the model has had before this run.
    earlier: Training = field(default_factory=Training)

    @property
    def xp(self) -> Backend:
        """The device, and the random stream of training."""
        return self.rows.xp

    @property
    def weight(self) -> float:
        """The total weight of the rows."""
        return self.rows.n_rows if self.rows.weights is None else float(self.rows.weights.sum())

    @property
    def n_rows_so_far(self) -> int:
        """The number of these rows and, in a stream, of the earlier ones."""
        return self.rows.n_rows + (self.earlier.n_rows if self.online else 0)

    @property
    def weight_so_far(self) -> float:
        """Their total weight."""
        return self.weight + (self.earlier.total_weight if self.online else 0)

    @property
    def epoch_rows(self) -> float:
        """How many rows an epoch draws: one for each mean weight."""
        if not self.online:
            return self.rows.n_rows
        return self.weight * (self.n_rows_so_far / self.weight_so_far)

    def following(self, earlier: Training) -> Self:
        """Return the run that goes on from `earlier` training, with fresh random numbers."""
        xp = self.xp.seeded(self.seed).spawn(earlier.n_epochs)
        return replace(self, rows=replace(self.rows, xp=xp), earlier=earlier).cached()

    def cached(self, allowance: float = 1) -> Self:
        """Load the rows once and for all, where they fit `allowance` caches."""
        if not self.progress.report.interrupted:
            with self.progress.interruptible():
                validation = self.validation and self.validation.cached(allowance)
                return replace(self, rows=self.rows.cached(allowance), validation=validation)
        return self

    def mapped(self, convert: Callable[[Array], Array], width: int, sparse: bool = False) -> Self:
        """Convert the inputs as they are loaded. Those marked as `sparse` are never cached."""

        def convert_all(rows: Rows) -> Rows:
            return replace(rows.map(convert, width), sparse=sparse)

        validation = self.validation and convert_all(self.validation)
        return replace(self, rows=convert_all(self.rows), validation=validation)

    def completed(self, complete: Compute) -> Self:
        """Return the run with every gap replaced by what `complete` expects there."""
        if not (self.gaps or self.validation_gaps):
            return self
        filled = self.mapped(partial(complete, self.xp), self.rows.width, self.rows.sparse)
        rows = filled.rows if self.gaps else self.rows
        validation = filled.validation if self.validation_gaps else self.validation
        run = replace(self, rows=rows, validation=validation, gaps=False, validation_gaps=False)
        return run.cached()
