"""Labels in, labels and probabilities out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from .._backend import get_backend
from .._data.dataset import Dataset
from .._data.targets import Labels, as_targets, only_labeled, score_labeled, with_targets
from .._fitting.run import Data
from .estimator import AnyModel, Estimator, FitCall
from .lazy import lazy_for_dask


class Classifier[Model: AnyModel](ClassifierMixin, Estimator[Model]):
    """A model of p(y | x)."""

    class_weight: Mapping | str | None
    unlabeled: Any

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
        return self._run_fit(X, y, sample_weight, online=True, classes=classes)

    def _with_labels(self, call: FitCall[Model], data: Data, keeps_unlabeled: bool) -> Data:
        """Set `classes_` in a first fit, and give the rows their labels and class weights."""
        marker, first = self.unlabeled, call.earlier is None
        needs_some = (first and call.classes is None) or not keeps_unlabeled
        y = as_targets(call.y, data.train, marker, needs_some)
        classes = only_labeled(y if call.classes is None else np.asarray(call.classes), marker)
        if not first:
            labels = self._labels()
        elif self.__sklearn_tags__().classifier_tags.multi_label and y.shape[1:] > (1,):
            labels = Labels(np.arange(y.shape[1]), multilabel=True)
        else:
            labels = Labels.learn(classes)
        if call.classes is not None and not np.array_equal(np.unique(classes), labels.classes):
            raise ValueError(f"classes={classes} is not the same as before: {labels.classes}.")
        self.classes_, validation = labels.classes, data.validation
        train = with_targets(data.train, y, marker, labels.read)
        if validation is not None:
            y_val = as_targets(call.y_val, validation, marker, needs_some=True)
            validation = with_targets(validation, y_val, marker, labels.read).only_labeled()
        if self.class_weight is not None:
            weights = labels.weights(self.class_weight, train)

            def weighted(rows: Dataset) -> Dataset:
                return rows.weighted(weights[np.asarray(rows.y)[rows.index]], "class_weight")

            train, validation = weighted(train), validation and weighted(validation)
        train = train if keeps_unlabeled else train.only_labeled()
        return replace(data, train=train, validation=validation, target_states=labels.states)

    def _labels(self) -> Labels:
        return Labels(self.classes_)

    def _label_states(self, y: ArrayLike | None) -> np.ndarray | None:
        self._check_fitted()
        labels = self._labels()
        return None if y is None else labels.states(labels.read(np.ravel(y)))

    def _scores(self, X: ArrayLike) -> np.ndarray:
        """Return log p(y | x), up to a constant in each row."""
        raise NotImplementedError

    @lazy_for_dask
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable label of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,)
        """
        scores = self._scores(X)
        return self._labels().likeliest(scores)

    @lazy_for_dask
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
        self._labels().units.mean(get_backend("cpu"), probabilities)
        return probabilities

    @lazy_for_dask
    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the logarithm of `predict_proba`, finite even where that is zero.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)
        """
        scores = self._scores(X)
        return log_expit(scores) if self._labels().multilabel else log_softmax(scores, axis=1)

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
        return score_labeled(accuracy_score, self.predict(X), y, sample_weight, self.unlabeled)
