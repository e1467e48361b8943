"""Restricted Boltzmann machines and deep belief nets as scikit-learn estimators."""

from ._core.partition import LogPartition
from ._estimators.bernoulli_rbm import BernoulliRBM
from ._estimators.dbn_autoencoder import DBNAutoencoder
from ._estimators.dbn_classifier import DBNClassifier
from ._estimators.dbn_regressor import DBNRegressor
from ._estimators.dbn_transformer import DBNTransformer
from ._estimators.discriminative_rbm import DiscriminativeRBMClassifier
from ._estimators.gaussian_rbm import GaussianRBM
from ._estimators.generative_dbn_classifier import GenerativeDBNClassifier
from ._estimators.semi_supervised import SemiSupervisedKFold

__version__ = "0.1.0"
__all__ = [
    "BernoulliRBM",
    "DBNAutoencoder",
    "DBNClassifier",
    "DBNRegressor",
    "DBNTransformer",
    "DiscriminativeRBMClassifier",
    "GaussianRBM",
    "GenerativeDBNClassifier",
    "LogPartition",
    "SemiSupervisedKFold",
]

# Pickles name classes by their public paths, so that the internals can move.
for _name in __all__:
    globals()[_name].__module__ = __name__
