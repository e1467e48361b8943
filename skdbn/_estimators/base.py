"""What every estimator shares: parameters, the way in for data, and the fit template."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    is_classifier,
)
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from .._backend import Array, Backend, get_backend, is_device
from .._core.rows import Batch, Rows
from .blockwise import map_rows
from .dataset import Dataset, precision
from .declaration import check_parameters, estimator, parameter
from .progress import Progress
from .rules import FLAG, FRACTION, NONE, Rule, integer, options
from .scaling import Scaling, Statistics

FORMAT_VERSION = 1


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
    CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """The base of all estimators.

    What a model learns is in its public attributes and in the dict `_state`. Both hold
    plain data, and a fit replaces their values but never changes one in place.
    """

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
            Training rows, in any units.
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
                self._note_container(X)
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
        self._state: dict[str, Any] = {"seed": draw_seed(self.random_state)}

    def _begin_above(self, n_inputs: int) -> None:
        """Begin as a layer of a stack, whose inputs are never rescaled."""
        self._begin()
        self._check_architecture()
        self.n_features_in_ = n_inputs
        self._remember(scaling=Scaling.identity()._asdict(), fixed_scaling=True)

    def _learned(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k.endswith("_") or k == "_state"}

    def _restore(self, learned: dict[str, Any]) -> None:
        for name in self._learned():
            delattr(self, name)
        self.__dict__.update(learned)

    def _remember(self, **state: Any) -> None:
        self._state = {**self._state, **state}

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
        shape = {name: np.ravel(getattr(self, name)).tolist() for name in self._architecture}
        for name, fitted in self._state.get("architecture", shape).items():
            if shape[name] != fitted:
                raise ValueError(
                    f"{name} has changed from {', '.join(map(str, fitted))}, so training cannot "
                    "go on. Set it back, or call fit with warm_start=False."
                )
        self._remember(architecture=shape)

    def _note_container(self, X: Any) -> None:
        library = type(X).__module__.partition(".")[0]
        if library in ("pandas", "polars") and hasattr(X, "columns"):
            self._remember(frame={"library": library, "columns": list(X.columns)})

    def _check_rows(self, X: Any, *, reset: bool = False, **checks: Any) -> Any:
        """Return `X` as a numeric array or a CSR array, with the fitted columns."""
        X = validate_data(self, X, reset=reset, accept_sparse="csr", **checks)
        if issparse(X):
            X = csr_array(X)
            if not X.has_canonical_format:  # clipping must see whole cells
                X = X.copy()
                X.sum_duplicates()
        return X

    def _read(self, X: Any, y: Any, *, reset: bool, classes: Any = None) -> Dataset:
        """Check the data for a fit."""
        X = self._check_rows(X, reset=reset)
        if reset:
            self._remember(dtype=precision(X).name)
        return Dataset(X, None, np.arange(X.shape[0]))

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling:
        """Choose the scaling that suits the visible units."""
        raise NotImplementedError

    def _learn_scaling(self, data: Dataset) -> None:
        if self._state.get("fixed_scaling"):
            return
        statistics = Statistics.of(data)
        if "statistics" in self._state:
            statistics = Statistics(**self._state["statistics"]).merge(statistics)
        scaling = self._scaling_for(statistics, data)
        self._remember(statistics=statistics._asdict(), scaling=scaling._asdict())

    def _scaling(self) -> Scaling:
        """Return the map from the user's units to the first layer's states."""
        return Scaling(**self._state["scaling"])

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """Return the states of the output units for some checked targets."""
        raise NotImplementedError

    def _rows(self, xp: Backend, data: Dataset) -> Rows:
        scaling = Scaling(**self._state["scaling"])

        def load(numbers: np.ndarray) -> Batch:
            targets = [] if data.y is None else [self._targets(data.y[data.index[numbers]])]
            return tuple(map(xp.asarray, [scaling.apply(data.inputs(numbers)), *targets]))

        sparse = issparse(data.X) and xp.keeps_sparse
        return Rows(xp, len(data), data.X.shape[1], load, data.weights, sparse)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call 'fit' first.")

    def _inputs(self, X: Any, seed: int = 0) -> tuple[Backend, Any]:
        """Check rows for inference, and return them with a backend of their precision."""
        self._check_fitted()
        X = self._check_rows(X)
        return get_backend(self.device, precision(X), (seed,)), X

    def _map_inputs(
        self, xp: Backend, compute: Callable[[Backend, Array], Array], X: Any, width: int
    ) -> np.ndarray:
        """Compute on blocks of scaled rows that each need `width` cells of room."""
        scaling = self._scaling()
        stays_sparse = issparse(X) and scaling.keeps_zeros and xp.keeps_sparse
        width = max(width, X.nnz // X.shape[0] if stays_sparse else X.shape[1])
        return map_rows(
            xp, lambda xp, rows: compute(xp, xp.asarray(scaling.apply(X[rows]))), X.shape[0], width
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, but this skdbn "
                f"reads formats up to {FORMAT_VERSION}. Upgrade skdbn to open it."
            )
        # The state holds nothing of scikit-learn's, so its version is no cause to warn.
        state.pop("_sklearn_version", None)
        self.__dict__.update(state)


def draw_seed(random_state: Any) -> int:
    """Draw the seed of a random stream."""
    return int(check_random_state(random_state).randint(2**31 - 1))
