"""Cross-validation where some rows have no target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold
from sklearn.utils import check_consistent_length
from sklearn.utils.multiclass import type_of_target

from ._data.targets import is_labeled


class SemiSupervisedKFold(BaseCrossValidator):
    """K-fold splits with the unlabeled rows in every training fold and in no test fold.

    So any scorer sees real targets only. Class labels are stratified; targets of a
    floating-point type are not.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds of the labeled rows.
    unlabeled : object, default=-1
        The target that marks unlabeled rows, as given to the estimator; NaN for regression.
    shuffle : bool, default=False
        Shuffle the labeled rows before they are split.
    random_state : int, RandomState or None, default=None
        Fixes the shuffle.

    Examples
    --------
    >>> from skdbn import SemiSupervisedKFold
    >>> y = [0, 1, 0, 1, -1]
    >>> next(SemiSupervisedKFold(2).split([[0]] * 5, y))
    (array([2, 3, 4]), array([0, 1]))
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        unlabeled: Any = -1,
        shuffle: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_splits, self.unlabeled = n_splits, unlabeled
        self.shuffle, self.random_state = shuffle, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds; the arguments are ignored."""
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: ArrayLike, groups: Any) -> Iterator[np.ndarray]:
        if y is None:
            raise ValueError("SemiSupervisedKFold needs y to tell which rows are unlabeled.")
        check_consistent_length(X, y)
        labeled = np.flatnonzero(is_labeled(np.asarray(y), self.unlabeled))
        targets = np.array(np.asarray(y)[labeled].tolist())
        if targets.dtype.kind == "f" and (targets != targets).any():
            raise ValueError("y holds NaN. If that marks unlabeled rows, pass unlabeled=np.nan.")
        classes = targets.dtype.kind != "f" and type_of_target(targets) in ("binary", "multiclass")
        folds = (StratifiedKFold if classes else KFold)(
            self.n_splits, shuffle=self.shuffle, random_state=self.random_state
        )
        return (labeled[test] for _, test in folds.split(labeled, targets))
