"""A table's columns as numbers: which of them have categories, and which cannot be modeled."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .frames import Column, Frame, build

MOST_CATEGORIES = 1000
_FEW_CATEGORIES = 20
_DATE = re.compile(r"\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d))(\b|T)")
_NUMBER = re.compile(r"\s*[-+]?[$€£]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?\s*%?\s*")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)")
_LEAST_REPORTED = 5
_OR_DECLARE = "If its values are categories, say so in column_types."
#: Hears of the cells of a column that are not among its categories.
type OnUnknown = Callable[[Column, np.ndarray], None]


def column_positions(names: Sequence) -> dict[Any, int]:
    """Map each column's position and name to its position; a name goes first."""
    return {n: n for n in range(len(names))} | {name: n for n, name in enumerate(names)}


def declared_types(column_types: Any, names: Sequence) -> list[str | None]:
    """Return for each column the type that the parameter `column_types` gives it, or None."""
    if column_types is None or isinstance(column_types, str):
        return [column_types] * len(names)
    if not isinstance(column_types, Mapping):
        if len(column_types) != len(names):
            raise ValueError(
                f"column_types has {len(column_types)} values for {len(names)} columns."
            )
        return list(column_types)
    types: list[str | None] = [None] * len(names)
    positions = column_positions(names)
    for key, kind in column_types.items():
        if key not in positions:
            raise ValueError(f"column_types names the column {key!r}, which X does not have.")
        types[positions[key]] = kind
    return types


def as_numbers(column: Column, remedy: str) -> np.ndarray:
    """Return a column as floats, with NaN in its gaps."""
    _refuse_times(column)
    numbers = np.full(len(column.values), np.nan)
    try:
        numbers[~column.missing] = column.values[~column.missing]
    except (ValueError, TypeError) as error:
        raise ValueError(f"Column {column.name!r} must hold numbers ({error}). {remedy}") from None
    return numbers


def _refuse_times(column: Column) -> None:
    if column.kind == "time":
        raise ValueError(
            f"Column {column.name!r} holds dates or times. Drop it, or turn it into numbers "
            "such as the days since a start."
        )


def _refuse_unlikely_categories(column: Column, values: set) -> None:
    """Raise if a column's distinct `values` look like anything but categories."""
    name, texts = f"Column {column.name!r}", [v for v in values if isinstance(v, str)]
    if 2 * sum(bool(_DATE.match(text)) for text in texts) > len(values):
        raise ValueError(
            f"{name} holds dates, such as {max(texts)!r}. Drop it, or turn it into numbers "
            f"such as the days since a start. {_OR_DECLARE}"
        )
    if len(values) <= _FEW_CATEGORIES:
        return
    words = [text for text in texts if not _NUMBER.fullmatch(text)]
    if texts and 10 * len(words) < len(values):
        raise ValueError(
            f"{name} holds numbers as text, with cells such as {min(words or texts)!r}. Convert "
            f"it to numbers, with NaN for gaps. {_OR_DECLARE}"
        )
    if 2 * len(values) > (n_known := (~column.missing).sum()):
        raise ValueError(
            f"{name} has {len(values)} different values in {n_known} rows, as identifiers and "
            f"free text do. Drop it, or encode it first. {_OR_DECLARE}"
        )


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def _spelling(value: Any) -> Any:
    """Return a value apart from its case, its outer spaces and the way that it was parsed."""
    if not isinstance(value, str):
        return value
    text = _plain(value)
    if _PLAIN_NUMBER.fullmatch(text):
        return float(text)
    return {"true": True, "false": False}.get(text, text)


def _codes(values: list, categories: list) -> list[float]:
    """Return each value's position, or that of the one category that is spelled like it, or NaN."""
    positions: dict[Any, float] = {category: code for code, category in enumerate(categories)}
    if others := set(values).difference(positions):
        alike: dict[Any, float] = {}
        for code, spelling in enumerate(map(_spelling, categories)):
            alike[spelling] = np.nan if spelling in alike else code
        positions |= {value: alike.get(_spelling(value), np.nan) for value in others}
    return [positions[value] for value in values]


def warn_if_mostly_unknown(column: Column, unknown: np.ndarray) -> None:
    """Report a column that can hardly be the one that was fitted."""
    if (count := unknown.sum()) >= _LEAST_REPORTED and 2 * count > (~column.missing).sum():
        warnings.warn(
            f"Column {column.name!r} holds mostly values that training did not see, such as "
            f"{column.values[unknown].tolist()[0]!r}, so it tells the model little.",
            stacklevel=2,
        )


def warn_of_unlearned(column: Column, unknown: np.ndarray) -> None:
    """Report that training drops cells because the first chunk did not have their like."""
    warnings.warn(
        f"Column {column.name!r} has values such as {column.values[unknown].tolist()[0]!r} that "
        "the first fit did not see, so they count as missing. Give the first chunk a category "
        "type that lists them all.",
        stacklevel=2,
    )


def refuse_unknown(column: Column, unknown: np.ndarray) -> None:
    """Raise for a category that the model cannot hold fixed."""
    raise ValueError(
        f"Column {column.name!r} has no category {column.values[unknown].tolist()[0]!r}."
    )


def _warn_of_look_alikes(column: Column, values: set) -> None:
    seen: dict[str, str] = {}
    for text in sorted(value for value in values if isinstance(value, str)):
        if (twin := seen.setdefault(_plain(text), text)) != text:
            warnings.warn(
                f"Column {column.name!r} has both {twin!r} and {text!r}, which count as two "
                f"categories. If they are one, spell them alike; if not, name it in column_types.",
                stacklevel=2,
            )
            return


def _categories(column: Column, declared: str | None) -> list | None:
    """Return a column's sorted categories, or None if it is to be read as numbers."""
    _refuse_times(column)
    if declared in ("real", "count", "binned") or (
        column.kind == "number" and declared != "categorical"
    ):
        return None
    values = set(column.values[~column.missing].tolist())
    if declared is None:
        _refuse_unlikely_categories(column, values)
        _warn_of_look_alikes(column, values)
    limit = 2 if declared == "binary" else MOST_CATEGORIES
    if len(listed := column.dtype.get("categories", ())) <= limit:
        values |= set(listed)
    if len(values) > limit:
        raise ValueError(
            f"Column {column.name!r} has {len(values)} categories, and its limit is {limit}. "
            "Drop it, or merge its rare values."
        )
    return sorted(values, key=lambda value: (type(value) in (str, bytes), value)) or None


@dataclass(frozen=True)
class Table:
    """What was learned about each column. A category is coded by its position."""

    declared: list[str | None]
    categories: list[list | None]
    dtypes: list[dict[str, Any]]

    @classmethod
    def of(cls, columns: Sequence[Column], declared: list[str | None]) -> Self:
        """Learn the categories."""
        categories = [_categories(*pair) for pair in zip(columns, declared, strict=True)]
        return cls(declared, categories, [column.dtype for column in columns])

    def encode(
        self, columns: Sequence[Column], empty: np.ndarray | None, on_unknown: OnUnknown
    ) -> np.ndarray:
        """Return numbers, with NaN for gaps, unknown categories and `empty` columns' text."""
        codes = np.full((len(columns[0].values), len(columns)), np.nan)
        for number, (column, categories) in enumerate(zip(columns, self.categories, strict=True)):
            if categories:
                known = column.values[~column.missing].tolist()
                codes[~column.missing, number] = _codes(known, categories)
            elif column.kind == "number" or empty is None or not empty[number]:
                codes[:, number] = as_numbers(column, "It was fitted as a column of numbers.")
            if (unknown := np.isnan(codes[:, number]) & ~column.missing).any():
                on_unknown(column, unknown)
        return codes

    def values(self, number: int, codes: np.ndarray) -> np.ndarray:
        """Return what the codes of one column stand for."""
        if categories := self.categories[number]:
            return np.fromiter(categories, object)[codes.round().astype(int)]
        return codes

    def decode(self, codes: np.ndarray, frame: Frame | None, means: bool) -> Any:
        """Return a table with the fitted types; but `means` of numbers are not rounded."""
        if frame is None and not any(self.categories):
            return codes
        columns = [self.values(number, column) for number, column in enumerate(codes.T)]
        pairs = list(zip(self.dtypes, self.categories, strict=True))
        if frame is None and all(dtype["name"] != "object" for dtype in self.dtypes):
            return np.stack(columns, axis=1).astype(codes.dtype)
        numbers_only = [not known and (means or "categories" in dtype) for dtype, known in pairs]
        kept = [None if plain else d for plain, d in zip(numbers_only, self.dtypes, strict=True)]
        return build(frame, columns, kept)
