"""Labels in, labels and probabilities out."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite

from .._backend import Array, get_backend
from .._core.rows import Rows
from .._core.units import Categorical
from .base import Run
from .dataset import Dataset
from .declaration import estimator, parameter
from .progress import Progress
from .rules import NON_NEGATIVE, NONE, Rule, options
from .semi_supervised import is_labeled
from .supervised import SupervisedModel

_CLASS_WEIGHTS = Rule(
    "dict of float >= 0",
    lambda value: isinstance(value, Mapping) and all(map(NON_NEGATIVE.accepts, value.values())),
)


@estimator
class BaseClassifier(ClassifierMixin, SupervisedModel):
    """A model of p(y | x)."""

    class_weight: Mapping | str | None = parameter(
        default=None,
        rule=_CLASS_WEIGHTS | options("balanced") | NONE,
        doc="""A factor on each class's sample weights. 'balanced' gives every class the same
        total, and cannot serve `partial_fit`.""",
    )

    def partial_fit(  # type: ignore[override]
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one pass over a chunk of any size.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any units.
        y : array-like of shape (n_samples,)
            Labels.
        classes : array-like of shape (n_classes,), default=None
            All labels that will ever come. The first call needs them.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights, relative to those of all chunks so far.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all rows at once. For partial_fit, pass a dict "
                "from sklearn.utils.class_weight.compute_class_weight."
            )
        return self._fit(X, y, sample_weight, online=True, classes=classes)

    def _read_targets(self, y: np.ndarray, *, reset: bool, classes: Any) -> np.ndarray:
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        if classes is not None:
            classes = np.asarray(classes)
            classes = self._only(classes, is_labeled(classes, self.unlabeled))
        if reset:
            check_classification_targets(y if classes is None else classes)
            self.classes_ = np.unique(y if classes is None else classes)
            if len(self.classes_) < 2:
                raise ValueError(f"y must have at least 2 classes, got 1 class: {self.classes_}.")
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes} is not the same as before: {self.classes_}.")
        return self._encode(y)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        """Return each label's position in `classes_`."""
        labels, codes = np.unique(y, return_inverse=True)
        positions = {label: position for position, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in labels.tolist() if label not in positions]:
            raise ValueError(f"The labels {unknown} are not among the classes {self.classes_}.")
        return np.array([positions[label] for label in labels.tolist()], int)[codes]

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] == np.arange(len(self.classes_))

    def _run(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> Run:
        if self.class_weight is not None:
            known = data.only_labeled()
            if self.class_weight == "balanced":
                totals = np.bincount(
                    np.asarray(known.y)[known.index], known.weights, len(self.classes_)
                )
                factors = totals.mean() / np.where(totals > 0, totals, np.inf)
            else:
                factors = compute_class_weight(
                    self.class_weight, classes=self.classes_, y=self.classes_
                )
            factors = np.append(factors, 1)  # for the code -1 of unlabeled rows
            data = data.weighted(factors[np.asarray(data.y)[data.index]], "class_weight")
            if validation is not None:
                validation = validation.weighted(factors[validation.y], "class_weight")
        return super()._run(data, validation, progress, online)

    def _measure_scores(self, scores: Any, probe: Rows, validation: Rows | None) -> dict:
        """Return an epoch's history, for a function from inputs to label scores."""

        def loss(X: Array, labels: Array) -> Array:
            return Categorical().loss(probe.xp, scores(X), labels) * labels.sum(axis=1)

        def hits(X: Array, labels: Array) -> Array:
            right = scores(X).argmax(axis=1) == labels.argmax(axis=1)
            return right * labels.sum(axis=1)

        total, labeled = probe.means(lambda X, labels: [loss(X, labels), labels.sum(axis=1)])
        metrics = {"loss": total / max(labeled, 1e-9)}
        if validation is not None:
            metrics |= {
                "validation_loss": validation.mean(loss),
                "validation_score": validation.mean(hits),
            }
        return metrics

    def _chance_loss(self, probe: Rows) -> float:
        shares = probe.column_means()[1]
        return float(entr(shares / max(shares.sum(), 1e-9)).sum())

    def _scores(self, X: ArrayLike) -> np.ndarray:
        """Return log p(y | x), up to a constant in each row."""
        raise NotImplementedError

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable label of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        probabilities = self._scores(X)
        Categorical().mean(get_backend("cpu"), probabilities)
        return probabilities

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`, finite even where that is zero.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        return log_softmax(self._scores(X), axis=1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labeled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        accuracy : float
        """
        return self._score_labeled(accuracy_score, X, y, sample_weight)
