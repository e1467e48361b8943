"""Filling in missing values from an RBM."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin

from .._backend import Backend
from .._core.parameters import Parameters
from .._core.public import public
from .base import Run
from .column_kinds import choose_visible_units
from .dataset import Dataset, dense, precision
from .declaration import estimator, parameter
from .frames import Column, build, columns_of, has_objects, holds_integers, library_of
from .mixed_rbm import MixedLayerModel
from .reading import as_table
from .rules import AUTO, FLAG, NON_NEGATIVE, Rule, integer
from .sampled import sampler_parameter
from .statistics import Statistics
from .table import Table


@public
@estimator
class RBMImputer(MixedLayerModel):
    """Fills in missing values from the conditional distribution of a :class:`MixedRBM`.

    A number becomes its conditional mean, and a category the likeliest one. Observed cells
    come back untouched. Columns that look like pixels, by the rule of
    :class:`DBNTransformer`'s `visible_units`, are all read as binary ones with grey values.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    column_types_, categories_, unit_columns_, components_, variances_, history_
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

    n_components: int = parameter(
        default=256, rule=integer(1), doc="Number of hidden units.", kw_only=False
    )
    sampler: str = sampler_parameter("cd")
    n_gibbs_steps: int = parameter(default=1, rule=integer(1), doc="Gibbs steps per update.")
    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""First step size of Adam. 'auto' is that of :class:`GaussianRBM` if a column is
        real, and otherwise ``0.3 / sqrt(n_units)``, at most 0.03.""",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="Epochs. 'auto' makes 1,500 updates, in 5 to 60 epochs.",
    )
    weight_decay: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""The weights shrink by ``learning_rate * weight_decay`` of their size per update.
        'auto' is ``1000 / n_samples``, at most 0.2.""",
    )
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

    def _auto_learning_rate(self, n_inputs: int) -> float:
        if self._n_real() or self.hidden_units != "bernoulli":
            return super()._auto_learning_rate(n_inputs)
        return min(0.03, 0.3 / math.sqrt(n_inputs))

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(1500, n_rows, 5, 60)

    def _auto_weight_decay(self, n_rows: int) -> float:
        return min(1000 / n_rows, 0.2)

    def _random_parameters(self, deviations: list[float], hidden_field: float) -> Parameters:
        # Over few columns, many strong random units would lead mean-field far from the data.
        deviation = min(*deviations, 1 / math.sqrt(self.n_components))
        return super()._random_parameters([deviation], hidden_field)

    def _with_gaps(self, X: Any) -> Any:
        """Return the table with `missing_values` turned into gaps."""
        X, marker = as_table(X), self.missing_values
        if not np.isscalar(marker) or marker != marker:
            return X
        if library_of(X) == "pandas":
            return X.mask(X.isin([marker]))
        if library_of(X) == "polars":
            pairs = zip(X, columns_of(X), strict=True)
            return type(X)(
                [s.clone().scatter(np.flatnonzero(c.values == marker), None) for s, c in pairs]
            )
        X = dense(X)
        return as_table(np.ma.array(X, mask=marker == X))

    def _fit(self, X: Any, *arguments: Any, X_val: Any = None, **settings: Any) -> Any:
        X_val = None if X_val is None else self._with_gaps(X_val)
        return super()._fit(self._with_gaps(X), *arguments, X_val=X_val, **settings)

    def _looks_binary(self, statistics: Statistics, data: Dataset) -> np.ndarray:
        pixels = choose_visible_units(statistics, data) == "bernoulli"
        return super()._looks_binary(statistics, data) | pixels

    def _store(self, parameters: Parameters, run: Run) -> None:
        super()._store(parameters, run)
        self.indicator_features_ = np.flatnonzero(self._state["gappy"])

    def _learn_scaling(self, data: Dataset) -> None:
        super()._learn_scaling(data)
        self._remember(gappy=data.gappy_columns() | self._state.get("gappy", False))

    def _kept_columns(self) -> np.ndarray:
        return np.flatnonzero(self.keep_empty_features | ~self._empty_columns())

    def _marked_columns(self) -> np.ndarray:
        return self.indicator_features_ if self.add_indicator else np.arange(0)

    def _fill(self, xp: Backend, codes: Any) -> Any:
        """Return coded rows without gaps, which are sparse if `codes` is."""
        scaling, filled = self._scaling(), codes.astype(precision(codes))
        infer = self._draw_gaps if self.sample_posterior else self._complete
        if not Dataset.of(codes).gaps:
            return filled
        incomplete = np.flatnonzero(np.isnan(filled.sum(axis=1)))

        def fill(block: slice) -> None:
            rows = dense(filled[incomplete[block]])
            states = infer(xp.spawn(block.start), xp.asarray(scaling.apply(rows)))
            guesses = scaling.undo(xp.to_numpy(states), rows.dtype, self.sample_posterior)
            guesses[:, self._empty_columns()] = 0
            at_row, at_column = np.nonzero(np.isnan(rows))
            filled[incomplete[block][at_row], at_column] = guesses[at_row, at_column]

        xp.map(fill, xp.row_blocks(len(incomplete), max(self._n_visible, self.n_components)))
        return filled

    def transform(self, X: ArrayLike) -> Any:
        """Return `X` with its gaps filled in.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        X_filled : ndarray of shape (n_samples, n_features_out)
            Of objects if there is text, and sparse if `X` is. With ``set_output``, the
            columns keep their types, but integers that had gaps become floats.
        """
        X = self._with_gaps(X)
        xp, codes = self._inputs(X, self._seed(None) if self.sample_posterior else 0)
        filled, kept = self._fill(xp, codes), self._kept_columns()
        if len(kept) < self.n_features_in_:
            dropped = np.setdiff1d(self._input_names(), self._input_names()[kept]).tolist()
            warnings.warn(
                f"Dropping the columns that were empty in training: {dropped}.", stacklevel=3
            )
        marked = self._marked_columns()
        if library_of(X) or has_objects(X) or any(self.categories_):
            return self._filled_table(X, dense(filled), kept, marked)
        if len(kept) < self.n_features_in_ or len(marked):
            marks = codes[:, marked]
            filled = (sparse.hstack if issparse(X) else np.hstack)(
                [filled[:, kept], marks != marks]
            )
        return type(X)(filled) if issparse(X) else filled

    def _filled_table(self, X: Any, filled: np.ndarray, kept: Any, marked: Any) -> Any:
        """Put the filled cells among the user's own, which coding may have changed."""
        columns = columns_of(dense(X))
        parts = [self._filled_column(columns[n], n, filled[:, n]) for n in kept]
        parts += [(columns[n].missing.astype(float), None) for n in marked]
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform")
        library = chosen or get_config()["transform_output"]
        values, dtypes = zip(*parts, strict=True)
        if library == "default":
            table = build(None, values, dtypes)
            text = any(columns[n].kind != "number" for n in kept)
            return table if text else table.astype(filled.dtype)
        if library != library_of(X):
            dtypes = (None,) * len(values)
        frame = build({"library": library, "columns": self.get_feature_names_out()}, values, dtypes)
        return frame.set_axis(X.index) if library == library_of(X) == "pandas" else frame

    def _filled_column(self, column: Column, number: int, codes: np.ndarray) -> tuple:
        """Return a column's values, and the type that they are to keep."""
        if not column.missing.any():
            return column.values, column.dtype
        guesses, dtype = Table(**self._state["table"]).values(number, codes), column.dtype
        if guesses.dtype != object and column.kind == "number":
            keeps_type = not holds_integers(dtype) and dtype["name"] != "object"
            return codes, dtype if keeps_type else None
        values = np.where(column.missing, guesses, column.values.astype(object))
        if "categories" in dtype:
            dtype = dtype | {"categories": [*dict.fromkeys([*dtype["categories"], *values])]}
        return values, dtype if column.kind != "number" else None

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
        names = self._input_names(input_features)
        indicators = [f"missingindicator_{name}" for name in names[self._marked_columns()]]
        return np.array([*names[self._kept_columns()], *indicators], object)
