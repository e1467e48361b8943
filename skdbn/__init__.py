"""Boltzmann machines and deep belief nets as scikit-learn estimators."""

from ._core.inference.partition import LogPartition
from .dbm.boltzmann_machine import BoltzmannMachine
from .dbm.classifier import DBMClassifier
from .dbm.transformer import DBMTransformer
from .dbn.autoencoder import DBNAutoencoder
from .dbn.classifier import DBNClassifier
from .dbn.generative_classifier import GenerativeDBNClassifier
from .dbn.regressor import DBNRegressor
from .dbn.stacked_autoencoder import StackedAutoencoder
from .dbn.transformer import DBNTransformer
from .model_selection import SemiSupervisedKFold
from .rbm.bernoulli import BernoulliRBM
from .rbm.convolutional import ConvolutionalRBM
from .rbm.discriminative import DiscriminativeRBMClassifier
from .rbm.gaussian import GaussianRBM
from .rbm.imputer import RBMImputer
from .rbm.mixed import MixedRBM

__version__ = "0.4.0"
__all__ = [
    "BernoulliRBM",
    "BoltzmannMachine",
    "ConvolutionalRBM",
    "DBMClassifier",
    "DBMTransformer",
    "DBNAutoencoder",
    "DBNClassifier",
    "DBNRegressor",
    "DBNTransformer",
    "DiscriminativeRBMClassifier",
    "GaussianRBM",
    "GenerativeDBNClassifier",
    "LogPartition",
    "MixedRBM",
    "RBMImputer",
    "SemiSupervisedKFold",
    "StackedAutoencoder",
]
