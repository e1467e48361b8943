"""Estimators that take a table with columns of several types as it is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .base import BaseModel
from .column_kinds import count_ties, first_non_count, two_valued
from .dataset import Dataset, dense
from .declaration import estimator, parameter
from .frames import columns_of, has_objects, library_of
from .mixed_scaling import COLUMN_TYPES, MixedScaling
from .rules import NONE, Rule, options, several
from .statistics import Statistics
from .table import MOST_CATEGORIES, Table, declared_types

_TYPE = options(*COLUMN_TYPES)


@estimator
class TableModel(BaseModel):
    """The parameter `column_types`, and the mixed first layer that follows from it."""

    column_types: Mapping | Sequence | None = parameter(
        default=None,
        rule=Rule(
            f"dict or sequence of {_TYPE.words}",
            lambda v: (
                all(map(_TYPE.accepts, v.values()))
                if isinstance(v, Mapping)
                else several(_TYPE | NONE).accepts(v)
            ),
        )
        | NONE,
        doc=f"""Types of the columns of a mixed first layer: by name or position, or one for
        each column. Otherwise text and category columns are categorical, with at most
        {MOST_CATEGORIES:,} categories, and numbers are binary if they take two values and real if
        not. A count is binomial, with the largest count in training as its limit.""",
    )

    def _is_mixed(self, has_text: bool) -> bool:
        """Tell whether the first layer is to be mixed."""
        return True

    def _learn_columns(self, X: Any, online: bool) -> None:
        super()._learn_columns(X, online)
        if len(X.shape) != 2:  # the check of the rows will say so
            return
        columns = columns_of(X) if has_objects(X) else []
        if not self._is_mixed(any(column.kind in ("text", "category") for column in columns)):
            return
        names = list(X.columns) if library_of(X) else range(X.shape[1])
        declared = declared_types(self.column_types, names)
        if library_of(X) or "categorical" in declared:
            columns = columns or columns_of(dense(X))
        if columns:
            table = Table.of(columns, declared, online)
        else:  # an array of numbers may be too large to take apart
            table = Table(declared, [None] * len(names), [{"name": "float64"}] * len(names))
        self._remember(table=table._asdict(), online_start=online)

    def _looks_binary(self, statistics: Statistics, data: Dataset) -> np.ndarray:
        return two_valued(statistics, data, self._state.get("online_start", False))

    def _mixed_scaling(self, statistics: Statistics, data: Dataset) -> MixedScaling:
        table = Table(**self._state["table"])
        if "column_types" not in self._state:
            guesses = np.where(self._looks_binary(statistics, data), "binary", "real").tolist()
            self._remember(
                column_types=[*map(_column_type, table.declared, table.categories, guesses)]
            )
        self._remember(ties=count_ties(data) + self._state.get("ties", 0))
        types = self._state["column_types"]
        if fault := first_non_count(data, np.flatnonzero(np.equal(types, "count"))):
            name, value = self._column_names()[fault[0]], fault[1]
            raise ValueError(
                f"Column {name!r} holds {value}, but column_types makes it a count: "
                "a whole number from 0 up."
            )
        return MixedScaling.of(statistics, types, [len(known or ()) for known in table.categories])


def _column_type(declared: str | None, categories: list | None, guess: str) -> str:
    if categories:
        return declared or "categorical"
    return guess if declared in (None, "categorical") else declared  # it is empty
