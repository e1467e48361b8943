"""Learning from rows without a target."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skdbn import DBNClassifier, DBNRegressor, DiscriminativeRBMClassifier, SemiSupervisedKFold

from .helpers import every_classifier, small


@pytest.mark.slow
@every_classifier
@pytest.mark.parametrize(
    "names, marker, hide",
    [
        ([0, 1, 2], -1, lambda y, known: np.where(known, y, -1)),
        ([0, 1, 2], np.nan, lambda y, known: np.where(known, y, np.nan)),
        (["a", "b", "c"], "?", lambda y, known: np.where(known, y, "?")),
        (["a", "b", "c"], -1, lambda y, known: np.where(known, y.astype(object), -1)),
        (["a", "b", "c"], np.nan, lambda y, known: pd.Series(y, dtype="string").where(known)),
    ],
)
def test_the_marker_is_no_class_and_is_not_scored(kind, names, marker, hide, wine):
    X, truth = wine[0], np.array(names)[wine[1]]
    known = np.arange(len(X)) % 3 == 0
    y = hide(truth, known)
    settings = {"class_weight": "balanced", "early_stopping": True, "n_iter_no_change": 50}
    model = small(kind, unlabeled=marker, n_iter=100, learning_rate=0.03, **settings).fit(X, y)
    assert list(model.classes_) == names
    assert model.score(X, y) == (model.predict(X) == truth)[known].mean()
    assert model.score(X, truth) > 0.8
    assert model.history_["validation_score"][-1] > 0.6
    with pytest.raises(ValueError, match="Every row is marked as unlabeled"):
        model.fit(X[~known], y[~known])


@pytest.mark.parametrize("kind, marker", [(DBNClassifier, -1), (DBNRegressor, np.nan)])
def test_a_net_pretrains_on_all_rows_and_is_tuned_on_the_labeled(kind, marker, wine):
    X, y = wine
    partly = small(kind, unlabeled=marker).fit(X, np.where(np.arange(len(y)) % 9, marker, y))
    assert_array_equal(partly.rbms_[1].components_, small(kind).fit(X, y).rbms_[1].components_)
    assert partly.batch_size_ == 20


def test_unlabeled_rows_help_the_classification_rbm(device):
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    X = (rng.random((3, 60)) < 0.5)[y] ^ (rng.random((900, 60)) < 0.3)
    model = small(DiscriminativeRBMClassifier, unlabeled=-1, n_iter=40, device=device)
    alone = model.fit(X[:6], y[:6]).score(X, y)
    assert model.fit(X, np.where(np.arange(900) < 6, y, -1)).score(X, y) > max(alone + 0.05, 0.9)
    assert model.partial_fit(X[:5], [-1] * 5).n_iter_ == 41


@pytest.mark.parametrize("marker, y", [(-1, np.arange(60) % 2), (np.nan, np.arange(60.0))])
def test_unlabeled_rows_are_in_every_training_fold_and_no_test_fold(marker, y):
    y = np.where(np.arange(60) < 40, marker, y)
    splitter = SemiSupervisedKFold(5, unlabeled=marker, shuffle=True, random_state=0)
    folds = list(splitter.split(y[:, None], y))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(40, 60))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(60))
        if marker == -1:
            assert_allclose(y[test].mean(), 0.5)


def test_a_grid_search_with_any_scorer(wine):
    X, y = wine[0], np.where(np.arange(178) % 2, -1, wine[1])
    model = small(DBNClassifier, unlabeled=-1)
    search = GridSearchCV(
        model, {"n_iter": [0, 60]}, scoring="neg_log_loss", cv=SemiSupervisedKFold(2)
    )
    assert search.fit(X, y).best_params_ == {"n_iter": 60}
