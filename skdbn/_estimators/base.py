"""The parameters that every estimator has, and the one fit template."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, is_classifier
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state

from .._backend import get_backend, is_device
from .._core.rows import Rows
from .dataset import Dataset, precision
from .declaration import check_parameters, estimator, parameter
from .progress import Progress
from .reading import ReadingModel, as_table
from .rules import FLAG, FRACTION, NONE, Rule, integer, is_sequence, options
from .scaling import Scaling


@dataclass
class Run:
    """One call of `fit` or `partial_fit`, with its data on the way to the device."""

    rows: Rows
    validation: Rows | None
    progress: Progress
    online: bool
    partly_labeled: bool = False


@estimator
class BaseModel(
    CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ReadingModel
):
    """The base of all estimators."""

    #: The parameters that cannot change while training goes on.
    _architecture: ClassVar[tuple[str, ...]]

    learning_rate_schedule: str = parameter(
        default="linear",
        rule=options("linear", "constant"),
        doc="""With 'linear' the rate falls to zero over `fit`. `partial_fit` has no end in
        sight, so there it falls as ``1 / sqrt(1 + batches_seen / 1000)``.""",
    )
    early_stopping: bool = parameter(
        default=False,
        rule=FLAG,
        doc="""Stop `fit` when ``history_["validation_loss"]`` stops falling, and keep the
        best epoch. `partial_fit` ignores it.""",
    )
    validation_fraction: float = parameter(
        default=0.1,
        rule=FRACTION,
        doc="Share of the rows that early stopping sets aside when there is no `X_val`.",
    )
    n_iter_no_change: int = parameter(
        default=10, rule=integer(1), doc="Epochs without a new best before stopping early."
    )
    warm_start: bool = parameter(
        default=False,
        rule=FLAG,
        doc="Let `fit` go on from the fitted model, with a new schedule of `n_iter` epochs.",
    )
    device: str = parameter(
        default="cpu",
        rule=Rule("{'cpu', 'cuda', 'cuda:N', 'torch:cpu'}", is_device),
        doc="""Where to compute. All but 'cpu' need PyTorch. Input, output and fitted
        attributes are on the host in any case.""",
    )
    verbose: int = parameter(default=0, rule=integer(0) | FLAG, doc="Print a line per epoch.")
    random_state: int | np.random.RandomState | None = parameter(
        default=None,
        rule=integer(0)
        | Rule("RandomState", lambda v: isinstance(v, np.random.RandomState))
        | NONE,
        doc="An int fixes the result on one machine and device.",
    )

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Learn from the data. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any units; NaN, None and NA are missing values.
        y : array-like of shape (n_samples,), default=None
            Targets; ignored by unsupervised estimators.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. An epoch visits each row in proportion to its weight.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Validation rows, for `history_` and early stopping.
        y_val : array-like of shape (n_val,), default=None
            Their targets; ignored by unsupervised estimators.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, X_val=X_val, y_val=y_val)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one pass over a chunk of any size.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any units.
        y : array-like of shape (n_samples,), default=None
            Targets; ignored by unsupervised estimators.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights, relative to those of all chunks so far.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, online=True)

    @with_callbacks
    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        online: bool = False,
        classes: Any = None,
    ) -> Self:
        check_parameters(self)
        progress = Progress(self, X, y)
        with self._undone_on_failure(progress):
            fresh = not (self.__sklearn_is_fitted__() and (online or self.warm_start))
            if fresh:
                self._begin()
                self._learn_columns(X := as_table(X), online)
            self._check_architecture()
            data = self._read(X, y, reset=fresh, classes=classes).weighted(sample_weight)
            validation = None if X_val is None else self._read(X_val, y_val, reset=False)
            self._fit_dataset(data, validation, progress, online)
        return self

    def _fit_dataset(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> None:
        self._learn_scaling(data)
        self._learn(self._run(data, validation, progress, online))

    def _run(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> Run:
        xp = get_backend(self.device, np.float32, (self._state["seed"],))
        if self.early_stopping and validation is None and not online:
            rng = np.random.default_rng(xp.seed)
            data, validation = data.split(self.validation_fraction, rng, is_classifier(self))
        held_out = None if validation is None else self._rows(xp, validation).cached()
        if not online:
            data = data.half_labeled()
        return Run(self._rows(xp, data), held_out, progress, online, data.labeled is not None)

    def _learn(self, run: Run) -> None:
        """Learn from scaled rows, going on from the fitted model if there is one."""
        raise NotImplementedError

    def _begin(self) -> None:
        """Forget any earlier fit."""
        self._restore({})
        self._state = {"seed": draw_seed(self.random_state)}

    def _begin_above(self, n_inputs: int) -> None:
        """Begin as a layer of a stack, whose inputs are never rescaled."""
        self._begin()
        self._check_architecture()
        self.n_features_in_ = n_inputs
        self._remember(scaling=Scaling.identity()._asdict(), fixed_scaling=True)

    @contextmanager
    def _undone_on_failure(self, progress: Progress) -> Iterator[None]:
        before = self._learned()
        try:
            yield
        except BaseException as error:
            interrupted = isinstance(error, KeyboardInterrupt) and progress.any_epoch_ended
            if not (interrupted and self.__sklearn_is_fitted__()):
                self._restore(before)
            raise

    def _check_architecture(self) -> None:
        """Raise if a parameter that shapes the model has changed since it was fitted."""
        shape = {name: as_list(getattr(self, name)) for name in self._architecture}
        for name, fitted in self._state.get("architecture", shape).items():
            if shape[name] != fitted:
                raise ValueError(
                    f"{name} has changed from {', '.join(map(str, fitted))}, so training cannot "
                    "go on. Set it back, or call fit with warm_start=False."
                )
        self._remember(architecture=shape)

    def _read(self, X: Any, y: Any, *, reset: bool, classes: Any = None) -> Dataset:
        """Check the data for a fit."""
        X = self._check_rows(X, reset=reset, learning=self.__sklearn_is_fitted__())
        if reset:
            self._remember(dtype=precision(X).name)
        return Dataset.of(X)

    def _upward_weights(self) -> list[np.ndarray]:
        """Return the weights into each hidden layer from the one below."""
        return [self.components_.T]

    def _histories(self) -> dict[str, dict[str, list[float]]]:
        """Return the history of each phase of training."""
        return {"training": self.history_}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def as_list(value: Any) -> list:
    """Return a parameter's value in a form that compares alike for 3, (3,) and [3]."""
    if isinstance(value, Mapping):
        return sorted(map(repr, value.items()))
    return np.asarray(value).tolist() if is_sequence(value) else [value]


def draw_seed(random_state: Any) -> int:
    """Draw the seed of a random stream."""
    return int(check_random_state(random_state).randint(2**31 - 1))
