"""Store a pickle of each estimator in today's format, where there is none yet."""

import pickle

import numpy as np
from sklearn.datasets import load_iris

from skdbn import ConvolutionalRBM, DBMTransformer, DBNClassifier, DBNTransformer, MixedRBM
from skdbn._base.saving import FORMAT_VERSION

from .helpers import ESTIMATORS, hide, partial_fit, small
from .test_saving import STORED

METHODS = ["transform", "predict", "predict_proba", "free_energy", "score_samples"]

if __name__ == "__main__":
    numbers, y = (part[::5] for part in load_iris(return_X_y=True))
    table = np.column_stack([hide(numbers).astype(object), np.where(y, "large", "small")])
    STORED.mkdir(exist_ok=True)
    for kind in [*ESTIMATORS, ConvolutionalRBM]:
        path = STORED / f"format{FORMAT_VERSION}-{kind.__name__}.pkl"
        if not path.exists():
            model = small(kind, **({"up_down_n_iter": 2} if kind is DBNTransformer else {}))
            X = table if kind in (MixedRBM, DBMTransformer, DBNClassifier) else hide(numbers)
            partial_fit(model.fit(X, y), X, y, classes=range(3))
            results = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
            path.write_bytes(pickle.dumps((model, X, y, results)))
