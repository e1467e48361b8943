"""What classifiers and regressors share: targets, some of which may be missing."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from .base import BaseModel, Run
from .dataset import Dataset
from .declaration import estimator, parameter
from .progress import Progress
from .rules import NONE, Rule
from .semi_supervised import is_labeled


@estimator
class SupervisedModel(BaseModel):
    """A model of y given x."""

    #: Whether training proper uses unlabeled rows. Pretraining always does.
    _trains_on_unlabeled: ClassVar[bool] = False

    unlabeled: Any = parameter(
        default=None,
        rule=Rule("scalar", np.isscalar) | NONE,
        doc="""The target that marks rows without one, such as -1 or NaN. The model learns
        their inputs; `score` and validation skip them. To cross-validate, use
        :class:`SemiSupervisedKFold`.""",
    )

    def _read_targets(self, y: np.ndarray, *, reset: bool, classes: Any) -> np.ndarray:
        """Check the targets of the labeled rows, and return them as numbers."""
        raise NotImplementedError

    def _read(self, X: Any, y: Any, *, reset: bool, classes: Any = None) -> Dataset:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Likewise X_val requires y_val."
            )
        data, y = super()._read(X, y, reset=reset), np.asarray(y)
        check_consistent_length(data.X, y)
        labeled = is_labeled(y, self.unlabeled)
        if not labeled.any() and ((classes is None and reset) or not self._trains_on_unlabeled):
            raise ValueError(f"Every row is marked as unlabeled, by {self.unlabeled!r}.")
        targets = self._read_targets(self._only(y, labeled), reset=reset, classes=classes)
        data.y = np.full((len(y), *targets.shape[1:]), -1, targets.dtype)
        data.y[labeled] = targets
        return replace(data, labeled=None if labeled.all() else labeled)

    @staticmethod
    def _only(y: np.ndarray, labeled: np.ndarray) -> np.ndarray:
        """Drop the markers, which alone may have made `y` an array of objects."""
        if labeled.all():
            return y
        return np.array(y[labeled].tolist()) if y.dtype == object else y[labeled]

    def _run(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> Run:
        if not self._trains_on_unlabeled:
            data = data.only_labeled()
        return super()._run(data, validation and validation.only_labeled(), progress, online)

    def _score_labeled(
        self, metric: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> float:
        predicted, y = self.predict(X), np.asarray(y)
        check_consistent_length(predicted, y, sample_weight)
        labeled = is_labeled(y, self.unlabeled)
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(metric(self._only(y, labeled), predicted[labeled], sample_weight=weights))
