"""
A Pipeline and a grid search
============================

RBM features for a logistic regression, on raw pixels. The search tunes both steps at once.
"""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from skdbn import BernoulliRBM
from skdbn.plot import FiltersDisplay

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
pipeline = Pipeline(
    [
        ("rbm", BernoulliRBM(n_iter=30, random_state=0)),
        ("logistic", LogisticRegression(max_iter=2000)),
    ]
)
grid = {"rbm__n_components": [32, 128], "logistic__C": [10, 100]}
search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)
print(search.best_params_, f"test accuracy {search.score(X_test, y_test):.3f}")

display = FiltersDisplay.from_estimator(search.best_estimator_["rbm"], n_filters=25)
