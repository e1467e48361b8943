"""Labels and real targets, of which some rows may have none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite

from .._core.model.units import UNITS, Units
from .codec import Codec, Visible
from .columns import Columns
from .dataset import Dataset, dense
from .frames import is_missing


def is_labeled(y: np.ndarray, marker: Any) -> np.ndarray:
    """Tell for each row of `y` whether it has a target other than the `marker`."""
    if marker is None:
        return np.ones(len(y), bool)
    if y.dtype.kind == "U":  # NumPy has turned a number among strings into a string
        marked = y == str(marker)
    elif marker == marker:
        marked = y == marker
    else:
        marked = is_missing(y)
    return ~marked.reshape(len(y), -1).all(axis=1)


def only_labeled(y: np.ndarray, marker: Any) -> np.ndarray:
    """Drop the markers, which alone may have made `y` an array of objects."""
    if (labeled := is_labeled(y, marker)).all():
        return y
    return np.array(y[labeled].tolist()) if y.dtype == object else y[labeled]


def as_targets(y: ArrayLike | None, data: Dataset, marker: Any, needs_some: bool) -> np.ndarray:
    """Check that there is a target or a `marker` for each row."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None. "
            "Likewise X_val requires y_val."
        )
    check_consistent_length(data.X, y := np.asarray(dense(y)))
    if needs_some and not is_labeled(y, marker).any():
        raise ValueError(f"Every row is marked as unlabeled, by {marker!r}.")
    return y


def with_targets(
    data: Dataset, y: np.ndarray, marker: Any, read: Callable[[np.ndarray], np.ndarray]
) -> Dataset:
    """Give the rows their targets, which `read` turns into numbers; unlabeled ones get -1."""
    labeled, known = is_labeled(y, marker), read(only_labeled(y, marker))
    numbers = np.full((len(y), *known.shape[1:]), -1, known.dtype)
    numbers[labeled] = known
    return replace(data, y=numbers, labeled=None if labeled.all() else labeled)


def score_labeled(
    metric: Callable, predicted: np.ndarray, y: ArrayLike, weights: ArrayLike | None, marker: Any
) -> float:
    """Apply a metric to the labeled rows."""
    check_consistent_length(predicted := np.asarray(predicted), y := np.asarray(y), weights)
    labeled = is_labeled(y, marker)
    weights = None if weights is None else np.asarray(weights)[labeled]
    return float(metric(only_labeled(y, marker), predicted[labeled], sample_weight=weights))


@dataclass(frozen=True)
class Labels:
    """Class labels, coded by their position in `classes`; or a binary label for each class."""

    classes: np.ndarray
    multilabel: bool = False

    @property
    def units(self) -> Units:
        """The units whose states the labels are."""
        return UNITS["bernoulli" if self.multilabel else "categorical"]

    @classmethod
    def learn(cls, y: np.ndarray) -> Self:
        """Find the classes."""
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        if len(classes := np.unique(y)) < 2:
            raise ValueError(f"y must have at least 2 classes, got 1 class: {classes}.")
        return cls(classes)

    def read(self, y: np.ndarray) -> np.ndarray:
        """Return each label's position, or the binary labels as they are."""
        if self.multilabel:
            if y.shape[1:] != self.classes.shape or not np.isin(y, (0, 1)).all():
                raise ValueError(
                    f"A multilabel y must have {len(self.classes)} columns of zeros and ones."
                )
            return y.astype(np.int8)
        assert_all_finite(y := y if y.ndim == 1 else column_or_1d(y, warn=True), input_name="y")
        labels, codes = np.unique(y, return_inverse=True)
        positions = {label: position for position, label in enumerate(self.classes.tolist())}
        if unknown := [label for label in labels.tolist() if label not in positions]:
            raise ValueError(f"The labels {unknown} are not among the classes {self.classes}.")
        return np.array([positions[label] for label in labels.tolist()], int)[codes]

    def states(self, codes: np.ndarray) -> np.ndarray:
        """Return one-hot rows; those of unlabeled rows are all zero."""
        return codes if self.multilabel else codes[:, None] == np.arange(len(self.classes))

    def likeliest(self, fields: np.ndarray) -> np.ndarray:
        """Return the labels that the fields of the `units` favor."""
        return (fields > 0).astype(int) if self.multilabel else self.classes[fields.argmax(axis=1)]

    def weights(self, class_weight: Mapping | str, data: Dataset) -> np.ndarray:
        """Return each class's weight, and then a 1 for the code -1 of unlabeled rows."""
        if self.multilabel:
            raise ValueError(
                "class_weight cannot serve a multilabel y. Pass sample_weight instead."
            )
        if class_weight == "balanced":
            known = data.only_labeled()
            totals = np.bincount(np.asarray(known.y)[known.index], known.weights, len(self.classes))
            return np.append(totals.mean() / np.where(totals > 0, totals, np.inf), 1)
        weights, classes = dict(class_weight), self.classes.tolist()  # type: ignore[arg-type]
        unweighted = [label for label in classes if label not in weights]
        if unweighted and set(weights).difference(classes):  # then a label is likely mistyped
            raise ValueError(f"The classes, {unweighted}, are not in class_weight")
        return np.array([*(weights.get(label, 1) for label in classes), 1], float)


@dataclass(frozen=True)
class RealTargets:
    """Real targets, each of which is standardized."""

    #: The shape of one row's targets, as the user gave them.
    shape: list[int]
    codec: Codec

    @staticmethod
    def read(y: np.ndarray) -> np.ndarray:
        """Return a column for each target."""
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y").reshape(len(y), -1)

    @classmethod
    def learn(cls, data: Dataset, shape: list[int], earlier: Self | None) -> Self:
        """Measure the targets of labeled rows, beside any `earlier` ones."""
        targets = Dataset(data.y, None, data.index, data.weights)
        if earlier:
            earlier.check(data)
            return cls(earlier.shape, earlier.codec.updated(targets))
        columns = Columns(targets.X.shape[1])
        return cls(shape, Codec.learn(columns, targets, Visible("gaussian"), online=False))

    def __len__(self) -> int:
        return self.codec.n_units

    def check(self, data: Dataset) -> None:
        """Raise unless the rows have these targets."""
        if (n_targets := np.shape(data.y)[1]) != len(self):  # type: ignore[arg-type]
            raise ValueError(f"y has {n_targets} targets, but the model has {len(self)}.")

    def undo(self, states: np.ndarray) -> np.ndarray:
        """Return targets in the units and the shape in which they were given."""
        return self.codec.scaling.undo(states, np.dtype(float)).reshape(-1, *self.shape)
