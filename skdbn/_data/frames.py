"""Columns out of data frames and arrays of objects, and back in."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_series
from scipy.sparse import issparse

from .chunks import Chunks
from .dataset import dense, precision

_NUMBERS = Real, Decimal, np.bool_
_TIMES = datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64


class Column(NamedTuple):
    """One column of the user's table."""

    name: Any
    #: Numbers, or objects of any kind.
    values: np.ndarray
    missing: np.ndarray
    #: "number", "text", "category" or "time".
    kind: str
    #: The type as plain data: its name and, for a category type, its categories and order.
    dtype: dict[str, Any]


@dataclass(frozen=True)
class Frame:
    """The library and the column names of a data frame."""

    library: str
    names: list


def frame_of(X: Any) -> Frame | None:
    """Describe `X` if it is a data frame."""
    if not is_frame(X):
        return None
    frame = nw.from_native(X)
    return Frame(frame.implementation.value, frame.columns)


def is_frame(X: Any) -> bool:
    """Tell whether `X` is a data frame whose rows are in memory."""
    return not isinstance(X, np.ndarray) and is_into_dataframe(X)


def as_table(X: Any) -> Any:
    """Return `X` as a data frame, a sparse matrix or an array; `Chunks` stay as they are."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(object if X.dtype.kind in "OSU" else precision(X)), np.nan)
    if isinstance(X, np.ndarray | Chunks) or issparse(X) or is_frame(X):
        return X
    if isinstance(lazy := nw.from_native(X, pass_through=True), nw.LazyFrame):
        return lazy.collect().to_native()
    array = np.asarray(X)
    return np.asarray(X, object) if array.dtype.kind in "SU" else array


def is_missing(values: np.ndarray) -> np.ndarray:
    """Tell which cells are NaN, None or pandas' NA."""
    if values.dtype != object:
        return values != values
    flags = [v is None or type(v).__name__ == "NAType" or v != v for v in values.ravel()]
    return np.array(flags, bool).reshape(values.shape)


def has_objects(X: Any) -> bool:
    """Tell whether `X` is a table with a column whose type is not one of plain numbers."""
    if is_frame(X):
        dtypes = set(nw.from_native(X).schema.dtypes())
        return not all(dtype.is_integer() or dtype.is_float() for dtype in dtypes)
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OMmSU"


def columns_of(X: Any) -> list[Column]:
    """Take a data frame or a dense array apart."""
    if is_frame(X):
        return [*map(_from_series, nw.from_native(X).iter_columns())]
    dtype = {"name": "object" if X.dtype.kind in "OSU" else X.dtype.name}
    return [_column(number, values, is_missing(values), dtype) for number, values in enumerate(X.T)]


def _from_series(series: nw.Series) -> Column:
    dtype: dict[str, Any] = {"name": _type_name(series)}
    if isinstance(series.dtype, nw.Enum):
        dtype |= {"categories": list(series.dtype.categories), "ordered": True}
    elif dtype["name"] == "category":
        dtype |= {"categories": _categories_of(series), "ordered": False}
    values = series.to_numpy()
    missing = series.is_null().to_numpy() | (values.dtype.kind == "f" and values != values)
    return _column(series.name, values, missing, dtype)


def _categories_of(series: nw.Series) -> list:
    if hasattr(series.to_native(), "cat"):
        return series.cat.get_categories().to_list()
    return series.to_arrow().dictionary.to_pylist()


def _type_name(series: nw.Series) -> str:
    if not series.implementation.is_pandas_like():  # which has several types for each of narwhals'
        return type(series.dtype).__name__
    name = str(series.to_native().dtype)
    # pandas cannot rebuild an Arrow type with parameters from its name.
    return {"dictionary": "category", "decimal": "float64"}.get(re.split(r"[<\d]", name)[0], name)


def _column(name: Any, values: np.ndarray, missing: np.ndarray, dtype: dict[str, Any]) -> Column:
    types = set(map(type, values[~missing])) if values.dtype == object else {values.dtype.type}
    if any(issubclass(kind, _TIMES) or kind.__name__ == "Period" for kind in types):
        return Column(name, values, missing, "time", dtype)
    if "categories" in dtype:
        return Column(name, values, missing, "category", dtype)
    for kind in types:
        if not issubclass(kind, (*_NUMBERS, str, bytes)):
            raise TypeError(
                f"Column {name!r} holds a {kind.__name__}, but each cell of an argument must be "
                "a string or a real number. Drop the column or convert it."
            )
    numeric = all(issubclass(kind, _NUMBERS) for kind in types)
    return Column(name, values, missing, "number" if numeric else "text", dtype)


def with_gaps_at(X: Any, marker: Any) -> Any:
    """Return the table with a gap wherever it holds the `marker`."""
    X = as_table(X)
    if not np.isscalar(marker) or marker != marker:  # None, NA and NaN are gaps already
        return X
    if not is_frame(X := dense(X)):
        return as_table(np.ma.array(X, mask=_holds(X, is_missing(X), marker)))
    frame, masked = nw.from_native(X), []
    for series, column in zip(frame.iter_columns(), columns_of(X), strict=True):
        if (marked := _holds(column.values, column.missing, marker)).any():
            where = series.is_null().scatter(np.flatnonzero(marked).tolist(), True)
            masked.append(nw.when(~where).then(series).alias(series.name))
    return frame.with_columns(masked).to_native()


def _holds(values: np.ndarray, missing: np.ndarray, marker: Any) -> np.ndarray:
    """Compare only the known cells, since pandas' NA is neither equal nor unequal to anything."""
    marked = np.zeros(values.shape, bool)
    marked[~missing] = values[~missing] == marker
    return marked


def build(
    frame: Frame | None, columns: Sequence[np.ndarray], dtypes: Sequence[dict[str, Any] | None]
) -> Any:
    """Put columns together: as `frame` says, or else as an array. None keeps a type."""
    if frame is None:
        return np.stack(columns, axis=1)
    library: Any = nw.Implementation(frame.library)
    make = _pandas_series if library.is_pandas_like() else _series
    series = (make(library, *pair) for pair in zip(columns, dtypes, strict=True))
    return nw.from_dict(dict(zip(frame.names, series, strict=True)), backend=library).to_native()


def named_cells(rows: Any) -> dict[Any, np.ndarray] | None:
    """Return the cells of each column, if `rows` is a frame, a dict or a labeled series."""
    if is_frame(rows):
        return {
            c.name: np.where(c.missing, np.nan, c.values.astype(object)) for c in columns_of(rows)
        }
    if is_pandas_like_series(rows) and rows.index.tolist() != list(range(len(rows))):
        rows = rows.to_dict()
    if not isinstance(rows, Mapping):
        return None
    return {name: np.atleast_1d(np.asarray(cells, object)) for name, cells in rows.items()}


def with_index_of(X: Any, table: Any) -> Any:
    """Give a table the index of `X`, if both are of a library that has one."""
    index = nw.maybe_get_index(nw.from_native(X))
    return table if index is None else table.set_axis(index)


def holds_integers(dtype: dict[str, Any]) -> bool:
    """Tell whether a type is one of whole numbers."""
    return dtype["name"].lower().startswith(("int", "uint"))


def _castable(values: np.ndarray, dtype: dict[str, Any]) -> np.ndarray:
    """Round real numbers to the nearest that a type holds."""
    if values.dtype.kind != "f":
        return values
    if dtype["name"].lower().startswith("bool"):
        return values > 0.5
    if holds_integers(dtype):
        limits = np.iinfo(dtype["name"].lower().partition("[")[0])
        return (
            values.round().clip(limits.min, np.nextafter(limits.max + 1.0, 0)).astype(limits.dtype)
        )
    return values


def _series(library: Any, values: np.ndarray, dtype: dict[str, Any] | None) -> Any:
    values = values if dtype is None else _castable(values, dtype)
    cells = values.tolist() if values.dtype == object else values
    series = nw.new_series("", cells, backend=library)
    if dtype is None or dtype["name"] in ("Decimal", "Null", "Unknown"):
        return series.to_native()
    enum = "categories" in dtype
    kind = nw.Enum(dtype["categories"]) if enum else getattr(nw, dtype["name"])
    return series.cast(kind).to_native()


def _pandas_series(library: Any, values: np.ndarray, dtype: dict[str, Any] | None) -> Any:
    pandas = library.to_native_namespace()
    if dtype and "categories" in dtype:
        return pandas.Series(pandas.Categorical(values, dtype["categories"], dtype["ordered"]))
    return pandas.Series(_castable(values, dtype), dtype=dtype["name"]) if dtype else values
