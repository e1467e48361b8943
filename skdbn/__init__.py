"""Boltzmann machines and deep belief nets as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"

if TYPE_CHECKING:  # type checkers see these names and no others
    from ._core.inference.partition import LogPartition as LogPartition
    from .dbm.boltzmann_machine import BoltzmannMachine as BoltzmannMachine
    from .dbm.classifier import DBMClassifier as DBMClassifier
    from .dbm.transformer import DBMTransformer as DBMTransformer
    from .dbn.autoencoder import DBNAutoencoder as DBNAutoencoder
    from .dbn.classifier import DBNClassifier as DBNClassifier
    from .dbn.generative_classifier import GenerativeDBNClassifier as GenerativeDBNClassifier
    from .dbn.regressor import DBNRegressor as DBNRegressor
    from .dbn.stacked_autoencoder import StackedAutoencoder as StackedAutoencoder
    from .dbn.transformer import DBNTransformer as DBNTransformer
    from .model_selection import SemiSupervisedKFold as SemiSupervisedKFold
    from .rbm.bernoulli import BernoulliRBM as BernoulliRBM
    from .rbm.convolutional import ConvolutionalRBM as ConvolutionalRBM
    from .rbm.discriminative import DiscriminativeRBMClassifier as DiscriminativeRBMClassifier
    from .rbm.gaussian import GaussianRBM as GaussianRBM
    from .rbm.imputer import RBMImputer as RBMImputer
    from .rbm.mixed import MixedRBM as MixedRBM
else:  # each is imported on first use, so that a program pays only for its own models
    _MODULES = {
        "BernoulliRBM": ".rbm.bernoulli",
        "BoltzmannMachine": ".dbm.boltzmann_machine",
        "ConvolutionalRBM": ".rbm.convolutional",
        "DBMClassifier": ".dbm.classifier",
        "DBMTransformer": ".dbm.transformer",
        "DBNAutoencoder": ".dbn.autoencoder",
        "DBNClassifier": ".dbn.classifier",
        "DBNRegressor": ".dbn.regressor",
        "DBNTransformer": ".dbn.transformer",
        "DiscriminativeRBMClassifier": ".rbm.discriminative",
        "GaussianRBM": ".rbm.gaussian",
        "GenerativeDBNClassifier": ".dbn.generative_classifier",
        "LogPartition": "._core.inference.partition",
        "MixedRBM": ".rbm.mixed",
        "RBMImputer": ".rbm.imputer",
        "SemiSupervisedKFold": ".model_selection",
        "StackedAutoencoder": ".dbn.stacked_autoencoder",
    }
    __all__ = [*_MODULES]

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name], __name__), name)

    def __dir__():
        return [*_MODULES, "__version__"]
