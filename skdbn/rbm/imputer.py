"""Filling in missing values from an RBM."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin

from .._base.declaration import estimator, parameter
from .._base.density import DensityEstimator
from .._base.estimator import FitCall, Seed
from .._base.limits import check_room
from .._base.rules import FLAG, Rule
from .._data.codec import Visible
from .._data.dataset import dense
from .._data.description import layout
from .._data.frames import (
    Column,
    Frame,
    build,
    columns_of,
    frame_of,
    has_objects,
    holds_integers,
    is_frame,
    with_gaps_at,
    with_index_of,
)
from .._fitting import defaults
from .._fitting.epochs import Settings
from .._fitting.ratings import train_ratings
from .._fitting.rbms import RBMSettings, train_rbm
from .._fitting.run import Data, gather, held_out_share
from .._models.machine import MachineModel
from .._models.ratings import RatingsModel, known_ratings
from ._columns import column_chances


@estimator
class RBMImputer(DensityEstimator[MachineModel]):
    """Fills in missing values from the conditional distribution of a :class:`MixedRBM`.

    A number becomes its conditional mean, and a category the likeliest one. Observed cells
    come back untouched. Columns that look like pixels, by the rule of
    :class:`DBNTransformer`'s `visible_units`, are all read as binary ones with grey values.

    A sparse matrix with ``missing_values=0`` holds *ratings*: numbers on one scale, of which the
    absent ones are unknown. The model is then a bias for each row and each column, and an RBM
    over each row's known cells alone. It trains on the CPU, in time and memory that follow their
    number, and finds its `weight_decay` on cells that it holds out for a while. `transform` returns
    dense rows with all columns, and there are no scores or samples.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    column_types_, categories_, unit_columns_, components_, variances_, whitening_, history_
        As for :class:`MixedRBM`; so are the intercepts.
    indicator_features_ : ndarray of int
        The columns that had gaps in training.
    $attributes

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from skdbn import RBMImputer
    >>> imputer = RBMImputer(random_state=0).fit(load_iris().data)
    >>> imputer.transform([[5.0, 3.5, 1.4, np.nan]]).round().tolist()
    [[5.0, 4.0, 1.0, 0.0]]
    """

    n_components: int = 256
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = "auto"
    missing_values: Any = parameter(
        default=np.nan,
        rule=Rule("scalar or None", lambda value: np.ndim(value) == 0),
        doc="A value that marks gaps, beside NaN, None and NA.",
    )
    sample_posterior: bool = parameter(
        default=False,
        rule=FLAG,
        doc="""Draw the missing cells, for multiple imputation. Each call of `transform` takes
        the next numbers of the model's own stream.""",
    )
    add_indicator: bool = parameter(
        default=False,
        rule=FLAG,
        doc="Append, for each column that had gaps in training, one that marks its gaps.",
    )
    keep_empty_features: bool = parameter(
        default=False,
        rule=FLAG,
        doc="Keep the columns that were wholly missing in training, and fill them with 0.",
    )
    column_types: Mapping | Sequence | str | None = None
    hidden_units: str = "bernoulli"
    variance: float | str = "learn"
    covariance: str = "auto"
    sampler: str = "cd"
    n_gibbs_steps: int = 1
    n_chains: int | str = "auto"
    sparsity_target: float | None = None
    center: bool = True
    average: bool = True
    learning_rate_schedule: str = "linear"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    warm_start: bool = False
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    _defaults = defaults.IMPUTER

    def _fit(self, call: FitCall[MachineModel]) -> MachineModel:
        is_rating = issparse(call.X) and np.array_equal(self.missing_values, 0)
        if isinstance(call.earlier, RatingsModel) or (is_rating and not call.earlier):
            return self._fit_ratings(call)
        X_val = None if call.X_val is None else with_gaps_at(call.X_val, self.missing_values)
        call = replace(call, X=with_gaps_at(call.X, self.missing_values), X_val=X_val)
        data = self._data(call, Visible("mixed", self.column_types, finds_pixels=True))
        self._choose_output(data)
        # Over few columns, many strong random units would lead mean-field far from the data.
        settings = RBMSettings.of(self, self._defaults)
        settings = replace(settings, most_deviation=1 / math.sqrt(self.n_components))
        return train_rbm(settings, data.run(held_out_share(self)), call.earlier)

    def _fit_ratings(self, call: FitCall[Any]) -> RatingsModel:
        if self.early_stopping or self.column_types or call.X_val is not None:
            raise ValueError("Sparse ratings take neither early_stopping, X_val nor column_types.")
        data = self._data(call, Visible("gaussian"))
        settings = gather(Settings, self, defaults=defaults.RATINGS)
        model = train_ratings(data, settings, self.n_components, call.earlier)
        self.indicator_features_ = np.flatnonzero(model.biases.counts < model.training.n_rows)
        marked = self.indicator_features_ if self.add_indicator else np.arange(0)
        self._output_ = 0, np.arange(len(model.biases.counts)), marked
        return model

    def _choose_output(self, data: Data) -> None:
        """Note the marker of gaps, the columns to return, and those whose gaps to mark."""
        earlier = getattr(self, "indicator_features_", np.arange(0))
        self.indicator_features_ = np.union1d(earlier, np.flatnonzero(data.train.gappy_columns()))
        kept = np.flatnonzero(self.keep_empty_features | ~data.codec.empty_columns)
        marked = self.indicator_features_ if self.add_indicator else np.arange(0)
        self._output_ = self.missing_values, kept, marked

    @property
    def _gap_marker(self) -> Any:
        return self._output_[0]

    def _store(self, model: MachineModel) -> MachineModel:
        self.column_types_, self.categories_, self.unit_columns_ = layout(model.codec)
        return super()._store(model)

    def transform(self, X: ArrayLike) -> Any:
        """Return `X` with its gaps filled in.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        X_filled : ndarray of shape (n_samples, n_features_out)
            Of objects if there is text, and sparse if `X` is, but for ratings. With
            ``set_output``, columns keep their types, but integers that had gaps become floats.
        """
        model, (marker, kept, marked) = self.model_, self._output_
        seed = self._seed(None) if self.sample_posterior else None
        if isinstance(model, RatingsModel):
            ratings = self._read(X)
            check_room("len(X)", ratings.shape[0], math.prod(ratings.shape))
            filled = model.filled(ratings, seed)
            marks = dense(known_ratings(ratings[:, marked])) == 0
            return np.hstack([filled, marks]) if len(marked) else filled
        codes = self._read(X := with_gaps_at(X, marker))
        filled = self._density().filled(codes, seed)
        if len(kept) < self.n_features_in_:
            dropped = np.setdiff1d(self._input_names(), self._input_names()[kept]).tolist()
            warnings.warn(
                f"Dropping the columns that were empty in training: {dropped}.", stacklevel=3
            )
        if is_frame(X) or has_objects(X) or "categorical" in self.column_types_:
            return self._filled_table(X, dense(filled), kept, marked)
        if len(kept) < self.n_features_in_ or len(marked):
            marks = codes[:, marked]
            filled = (sparse.hstack if issparse(X) else np.hstack)(
                [filled[:, kept], marks != marks]
            )
        return type(X)(filled) if issparse(X) else filled

    def column_proba(self, X: ArrayLike, column: Any) -> np.ndarray:
        """Return the probabilities of one column's values; see :meth:`MixedRBM.column_proba`."""
        return column_chances(
            self._density(), self._read(with_gaps_at(X, self._gap_marker)), column
        )

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return the known cells' log-likelihood; see :meth:`MixedRBM.score_samples`."""
        self._check_fitted()
        return super().score_samples(with_gaps_at(X, self._gap_marker))

    def encode(self, X: ArrayLike) -> np.ndarray:
        """Return what the weights multiply; see :meth:`MixedRBM.encode`."""
        self._check_fitted()
        return super().encode(with_gaps_at(X, self._gap_marker))

    def _filled_table(self, X: Any, filled: np.ndarray, kept: Any, marked: Any) -> Any:
        """Put the filled cells among the user's own, which coding may have changed."""
        columns, table = columns_of(dense(X)), self._model.codec.columns.table
        assert table is not None
        parts = [_filled_column(columns[n], table.values(n, filled[:, n])) for n in kept]
        parts += [(columns[n].missing.astype(float), None) for n in marked]
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        library = chosen or get_config()["transform_output"]
        values, dtypes = zip(*parts, strict=True)
        if library == "default":
            array = build(None, values, dtypes)
            text = any(columns[n].kind != "number" for n in kept)
            return array if text else array.astype(filled.dtype)
        output, frame = Frame(library, self.get_feature_names_out().tolist()), frame_of(X)
        if frame is None or frame.library != library:
            return build(output, values, [None] * len(values))
        return with_index_of(X, build(output, values, dtypes))

    def _input_names(self, input_features: ArrayLike | None = None) -> np.ndarray:
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names of the input columns; they must match those seen in `fit`.

        Returns
        -------
        names : ndarray of str objects
        """
        self._check_fitted()
        names, (_, kept, marked) = self._input_names(input_features), self._output_
        return np.array([*names[kept], *(f"missingindicator_{n}" for n in names[marked])], object)


def _filled_column(column: Column, guesses: np.ndarray) -> tuple[np.ndarray, dict | None]:
    """Return a column's values, and the type that they are to keep."""
    dtype = column.dtype
    if not column.missing.any():
        return column.values, dtype
    if guesses.dtype != object and column.kind == "number":
        keeps_type = not holds_integers(dtype) and dtype["name"] != "object"
        return guesses, dtype if keeps_type else None
    values = np.where(column.missing, guesses, column.values.astype(object))
    if "categories" in dtype:
        dtype = dtype | {"categories": [*dict.fromkeys([*dtype["categories"], *values])]}
    return values, dtype if column.kind != "number" else None
