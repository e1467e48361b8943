"""What every estimator does around its own `_fit`: checks, undoing a failure, and saving."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from .._data.chunks import as_training_rows
from .._data.codec import Codec, Visible
from .._data.dataset import Dataset
from .._data.frames import as_table
from .._data.table import warn_of_unlearned
from .._fitting.progress import Attributes, Progress, Report
from .._fitting.run import Data, draw_seed
from .._models.log_z import Annealing, LastAnnealing
from .._models.machine import MachineModel
from .._models.net import NetModel
from .._models.stack import StackModel
from .._models.training import Training
from .callbacks import CallbackSupportMixin, metadata_for_hooks, with_callbacks
from .declaration import check_parameters
from .limits import check_sizes
from .parameters import ARCHITECTURE
from .rules import as_list
from .saving import from_saved, to_saved

type AnyModel = MachineModel | NetModel | StackModel
type Seed = int | np.random.RandomState | None


@dataclass(frozen=True)
class FitCall[Model: AnyModel]:
    """The arguments of one call of `fit` or `partial_fit`, and the model that it goes on from."""

    X: Any
    y: Any
    sample_weight: Any
    progress: Progress
    earlier: Model | None
    online: bool = False
    X_val: Any = None
    y_val: Any = None
    classes: Any = None


class Estimator[Model: AnyModel](
    CallbackSupportMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    BaseEstimator,
):
    """An estimator whose `_fit` returns a typed model, which becomes `model_`."""

    #: Whether a fit reports phases to callbacks, and not just its epochs.
    _has_phases: ClassVar[bool] = False
    _has_couplings: ClassVar[bool] = False
    #: The features are no metadata to route.
    __metadata_request__inverse_transform: ClassVar = {"H": UNUSED}
    _model: Model
    device: str
    verbose: int
    warm_start: bool
    random_state: Seed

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
        return self._run_fit(X, y, sample_weight, X_val=X_val, y_val=y_val)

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
        return self._run_fit(X, y, sample_weight, online=True)

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Return what the first weights multiply: the rows scaled and coded, with gaps inferred.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        states : ndarray of shape (n_samples, n_units)
        """
        return self.model_.encode(self._read(X), self.device)

    def _fit(self, call: FitCall[Model]) -> Model:
        """Learn from the data, going on from ``call.earlier`` if there is such a model."""
        raise NotImplementedError

    def _store(self, model: Model) -> Model:
        """Set the public attributes that a model gives, and return the rest of it."""
        raise NotImplementedError

    def _restored(self, rest: Model) -> Model:
        """Undo `_store`, with whatever the user has since assigned to the attributes."""
        raise NotImplementedError

    @with_callbacks
    def _run_fit(self, X: Any, y: Any, sample_weight: Any, **arguments: Any) -> Self:
        check_parameters(self)
        goes_on = self.__sklearn_is_fitted__() and (arguments.get("online") or self.warm_start)
        metadata = metadata_for_hooks(self, sample_weight)
        report = Report(self, X, y, metadata, self._init_callback_context)
        before = self._learned()
        try:
            if goes_on:
                self._check_architecture()
            else:
                self._relearn({})
            self.__dict__.setdefault("_last_annealing", LastAnnealing())  # snapshots share it
            progress = Progress(report, self._attributes_with)
            progress = progress.opened(None) if self._has_phases else progress
            earlier = self.model_ if goes_on else None
            self.model_ = self._fit(FitCall(X, y, sample_weight, progress, earlier, **arguments))
        except BaseException:
            self._relearn(before)
            raise
        if report.interrupted:
            raise KeyboardInterrupt
        report.end(report.root, {})
        return self

    def _data(self, call: FitCall[Model], visible: Visible) -> Data:
        """Check the rows of a fit, and learn from them how they become states."""
        X, earlier = call.X, call.earlier
        is_mixed = earlier.codec.kind == "mixed" if earlier else visible.is_declared_mixed
        if not (call.online or is_mixed):
            X = as_training_rows(X)
        if earlier:
            train = Dataset.of(earlier.codec.read(X, self, warn_of_unlearned))
            codec = earlier.codec.updated(train := train.weighted(call.sample_weight))
        else:
            columns = visible.columns(X := as_table(X), self)
            train = Dataset.of(columns.read(X, self)).weighted(call.sample_weight)
            codec = Codec.learn(columns, train, visible, call.online)
        check_sizes(self, codec.n_units, self._has_couplings)
        validation = None if call.X_val is None else Dataset.of(codec.read(call.X_val, self))
        seed = earlier.seed if earlier else draw_seed(self.random_state)
        return Data(codec, train, validation, call.online, seed, self.device, call.progress)

    def _read(self, X: Any) -> Any:
        """Check rows for inference, and return them as numbers."""
        self._check_fitted()
        return self._model.codec.read(X, self)

    @property
    def model_(self) -> Model:
        """The fitted model as one value, for skdbn's own use; its type may change at any time."""
        self._check_fitted()
        return self._restored(self._model)

    @model_.setter
    def model_(self, model: Model) -> None:
        columns = model.codec.columns
        self.n_features_in_ = columns.n_features
        if columns.feature_names is not None:
            self.feature_names_in_ = columns.feature_names
        if hasattr(self, "visible_units"):
            self.visible_units_ = model.codec.kind
        self._architecture = {
            n: as_list(getattr(self, n)) for n in ARCHITECTURE if hasattr(self, n)
        }
        self._model = self._store(model)

    @property
    def input_shift_(self) -> np.ndarray:
        """What `encode` subtracts from each column; only where its coding is affine."""
        return self._affine_coding()[0]

    @property
    def input_scale_(self) -> np.ndarray:
        """What it then divides by: infinity for a column that was constant in training."""
        return self._affine_coding()[1]

    def _affine_coding(self) -> np.ndarray:
        codec = (model := self.model_).state_codec
        if codec.kind == "mixed" or getattr(model, "ramps", None) or getattr(model, "dbm", None):
            raise AttributeError("This model's coding of its inputs is not affine: use encode.")
        return np.array(
            [
                np.broadcast_to(x, codec.n_units)
                for x in (codec.scaling.shift, codec.scaling.divisors)
            ]
        )

    def _store_training(self, training: Training) -> None:
        self.n_iter_, self.history_ = training.n_epochs, training.history
        self.learning_rate_: Any = training.learning_rate
        self.batch_size_: Any = training.batch_size
        self.weight_decay_: Any = training.weight_decay

    def _attributes_with(self, model: Model) -> Attributes:
        twin = copy(self)
        twin.model_ = model
        return twin.__dict__

    def _learned(self) -> Attributes:
        private = "_model", "_architecture", "_last_annealing"
        return {k: v for k, v in self.__dict__.items() if k.endswith("_") or k in private}

    def _relearn(self, learned: Attributes) -> None:
        for name in self._learned():
            del self.__dict__[name]
        self.__dict__.update(learned)

    def _annealing(self) -> Annealing:
        """Return how this estimator runs AIS."""
        name = type(self).__name__ if self.verbose else None
        return Annealing(self.device, name, getattr(self, "_last_annealing", LastAnnealing()))

    def _check_architecture(self) -> None:
        for name, fitted in self._architecture.items():
            if as_list(getattr(self, name)) != fitted:
                raise ValueError(
                    f"{name} has changed from {', '.join(map(str, fitted))}, so training cannot "
                    "go on. Set it back, or call fit with warm_start=False."
                )

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call 'fit' first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.input_tags.string = tags.input_tags.categorical = hasattr(self, "column_types")
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))  # without the way through plain data
        twin.__dict__.update(self.__dict__)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return to_saved({k: v for k, v in super().__getstate__().items() if k != "_last_annealing"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(from_saved(state, type(self).__name__))
