"""The columns of the user's table, and the check that turns its rows into numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .chunks import Chunks
from .dataset import dense
from .frames import Column, Frame, build, columns_of, frame_of, has_objects
from .table import OnUnknown, Table, as_numbers, declared_types, refuse_unknown

_PLAIN_TYPES = np.ndarray, csr_array, csr_matrix
_TEXT_REMEDY = "For text and categories, use MixedRBM, or a model with visible_units='auto'."


@dataclass(frozen=True)
class Columns:
    """What kind of table a first fit got."""

    n_features: int
    feature_names: np.ndarray | None = None
    frame: Frame | None = None
    #: The categories and types of the columns, if the first layer is mixed.
    table: Table | None = None

    @classmethod
    def of(cls, X: Any, estimator: BaseEstimator) -> Self:
        """Note the names of the columns, in the estimator too."""
        if isinstance(X, Chunks):
            return cls.of(np.zeros((1, X.shape[1])), estimator)
        if has_objects(X):
            _check_names(X, estimator, reset=True)
        else:
            validate_data(estimator, X, accept_sparse=True, ensure_all_finite=False)
        return cls(X.shape[1], getattr(estimator, "feature_names_in_", None), frame_of(X))

    @property
    def names(self) -> Sequence:
        """The names of the columns, or else their numbers."""
        return self.frame.names if self.frame else range(self.n_features)

    def learn_table(self, X: Any, types: Mapping | Sequence | str | None) -> Table:
        """Find the categories, for a mixed first layer with the given column `types`."""
        declared = declared_types(types, self.names)
        if self.frame or has_objects(X) or "categorical" in declared:
            return Table.of(columns_of(dense(X)), declared)
        # An array of numbers may be too large to take apart.
        return Table(declared, [None] * self.n_features, [{"name": "float64"}] * self.n_features)

    def read(
        self,
        X: Any,
        estimator: BaseEstimator,
        empty: np.ndarray | None = None,
        on_unknown: OnUnknown = refuse_unknown,
    ) -> Any:
        """Return a table as numbers, in an array or a CSR array; errors name the `estimator`.

        Text in the columns that were `empty` in training counts as missing.
        """
        if isinstance(X, Chunks):
            self.read(np.zeros((1, X.shape[1])), estimator)
            return X
        if self.feature_names is None and (frame := frame_of(X)):
            self._check_order(frame.names)
        if has_objects(X) or (self.table and any(self.table.categories)):
            _check_names(X, estimator, reset=False)
            return self.numbers(columns_of(dense(X)), empty, on_unknown)
        plain = type(X) in _PLAIN_TYPES and X.dtype.kind in "biuf" and X.ndim == 2 and X.shape[0]
        # The full check costs more than the work on a few rows.
        if not (plain and self.feature_names is None and X.shape[1] == self.n_features):
            X = validate_data(
                estimator, X, reset=False, accept_sparse="csr", ensure_all_finite=False
            )
        if issparse(X):
            X = X if isinstance(X, csr_array) else csr_array(X)
            if not X.has_canonical_format:  # clipping must see whole cells
                X = X.copy()
                X.sum_duplicates()
        return X

    def numbers(
        self, columns: list[Column], empty: np.ndarray | None, on_unknown: OnUnknown
    ) -> np.ndarray:
        """Return columns of any type as numbers."""
        if self.table:
            return self.table.encode(columns, empty, on_unknown)
        return np.column_stack([as_numbers(column, _TEXT_REMEDY) for column in columns])

    def _check_order(self, names: list) -> None:
        """scikit-learn compares only names that are strings."""
        if names != list(self.names) and set(names) == set(self.names):
            raise ValueError(
                f"The columns {names} must be in the same order as in fit: {list(self.names)}."
            )

    def write(self, rows: np.ndarray, drawn: bool) -> Any:
        """Return rows of numbers as a table of this kind. Only `drawn` ones are rounded."""
        if self.table:
            return self.table.decode(rows, self.frame, means=not drawn)
        return build(self.frame, list(rows.T), [None] * self.n_features) if self.frame else rows


def _check_names(X: Any, estimator: BaseEstimator, reset: bool) -> None:
    if len(X.shape) != 2 or 0 in X.shape:
        raise ValueError(f"X must be a table with rows and columns, got the shape {X.shape}.")
    validate_data(estimator, X, reset=reset, skip_check_array=True)
