"""Columns out of pandas, polars and arrays of objects, and back in."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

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


def library_of(X: Any) -> str | None:
    """Return "pandas" or "polars" for a data frame, and otherwise None."""
    if not hasattr(X, "columns"):
        return None
    libraries = (kind.__module__.partition(".")[0] for kind in type(X).__mro__)
    return next((name for name in libraries if name in ("pandas", "polars")), None)


def is_missing(values: np.ndarray) -> np.ndarray:
    """Tell which cells are NaN, None or pandas' NA."""
    if values.dtype != object:
        return values != values
    flags = [v is None or type(v).__name__ == "NAType" or v != v for v in values.ravel()]
    return np.array(flags, bool).reshape(values.shape)


def has_objects(X: Any) -> bool:
    """Tell whether `X` is a table with a column whose type is not one of plain numbers."""
    if library_of(X) == "pandas":
        return any(dtype.kind in "OMmSU" for dtype in set(X.dtypes))
    if library_of(X) == "polars":
        return not all(dtype.is_integer() or dtype.is_float() for dtype in X.dtypes)
    return isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OMmSU"


def columns_of(X: Any) -> list[Column]:
    """Take a data frame or a dense array apart."""
    if library_of(X) == "pandas":
        return [_from_pandas(name, series) for name, series in X.items()]
    if library_of(X) == "polars":
        return [_from_polars(series) for series in X]
    dtype = {"name": "object" if X.dtype.kind in "OSU" else X.dtype.name}
    return [_column(number, values, is_missing(values), dtype) for number, values in enumerate(X.T)]


def _from_pandas(name: Any, series: Any) -> Column:
    dtype: dict[str, Any] = {"name": str(series.dtype)}
    if dtype["name"] == "category":
        dtype |= {"categories": series.cat.categories.tolist(), "ordered": series.cat.ordered}
    plain = isinstance(series.dtype, np.dtype)
    return _column(
        name, series.to_numpy(None if plain else object), series.isna().to_numpy(), dtype
    )


def _from_polars(series: Any) -> Column:
    dtype: dict[str, Any] = {"name": series.dtype.base_type().__name__}
    if dtype["name"] == "Enum":
        dtype["categories"] = series.dtype.categories.to_list()
    values = series.to_numpy()
    missing = series.is_null().to_numpy() | (values.dtype.kind == "f" and values != values)
    return _column(series.name, values, missing, dtype)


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


def build(
    frame: dict[str, Any] | None,
    columns: Sequence[np.ndarray],
    dtypes: Sequence[dict[str, Any] | None],
) -> Any:
    """Put columns together: as `frame` says, or else as an array. None keeps a type."""
    if frame is None:
        return np.stack(columns, axis=1)
    library = import_module(frame["library"])
    make = _to_pandas if frame["library"] == "pandas" else _to_polars
    series = (make(library, values, dtype) for values, dtype in zip(columns, dtypes, strict=True))
    return library.DataFrame(dict(zip(frame["columns"], series, strict=True)))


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


def _to_pandas(pandas: Any, values: np.ndarray, dtype: dict[str, Any] | None) -> Any:
    if dtype is None:
        return values
    if "categories" in dtype:
        return pandas.Categorical(values, dtype["categories"], dtype["ordered"])
    return pandas.Series(_castable(values, dtype), dtype=dtype["name"])


def _to_polars(polars: Any, values: np.ndarray, dtype: dict[str, Any] | None) -> Any:
    values = values if dtype is None else _castable(values, dtype)
    series = polars.Series(values.tolist() if values.dtype == object else values, strict=False)
    if dtype is None or dtype["name"] in ("Decimal", "Null"):
        return series
    enum = "categories" in dtype
    return series.cast(polars.Enum(dtype["categories"]) if enum else getattr(polars, dtype["name"]))
