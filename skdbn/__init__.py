"""Boltzmann machines and deep belief nets as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._core.partition import LogPartition as LogPartition
    from ._estimators.bernoulli_rbm import BernoulliRBM as BernoulliRBM
    from ._estimators.boltzmann_machine import BoltzmannMachine as BoltzmannMachine
    from ._estimators.dbm_classifier import DBMClassifier as DBMClassifier
    from ._estimators.dbm_transformer import DBMTransformer as DBMTransformer
    from ._estimators.dbn_autoencoder import DBNAutoencoder as DBNAutoencoder
    from ._estimators.dbn_classifier import DBNClassifier as DBNClassifier
    from ._estimators.dbn_regressor import DBNRegressor as DBNRegressor
    from ._estimators.dbn_transformer import DBNTransformer as DBNTransformer
    from ._estimators.discriminative_rbm import (
        DiscriminativeRBMClassifier as DiscriminativeRBMClassifier,
    )
    from ._estimators.gaussian_rbm import GaussianRBM as GaussianRBM
    from ._estimators.generative_dbn_classifier import (
        GenerativeDBNClassifier as GenerativeDBNClassifier,
    )
    from ._estimators.mixed_rbm import MixedRBM as MixedRBM
    from ._estimators.rbm_imputer import RBMImputer as RBMImputer
    from ._estimators.semi_supervised import SemiSupervisedKFold as SemiSupervisedKFold

__version__ = "0.3.1"

# Each name is imported on first use, so that a program pays only for its own models.
_MODULES = {
    "BernoulliRBM": "._estimators.bernoulli_rbm",
    "BoltzmannMachine": "._estimators.boltzmann_machine",
    "DBMClassifier": "._estimators.dbm_classifier",
    "DBMTransformer": "._estimators.dbm_transformer",
    "DBNAutoencoder": "._estimators.dbn_autoencoder",
    "DBNClassifier": "._estimators.dbn_classifier",
    "DBNRegressor": "._estimators.dbn_regressor",
    "DBNTransformer": "._estimators.dbn_transformer",
    "DiscriminativeRBMClassifier": "._estimators.discriminative_rbm",
    "GaussianRBM": "._estimators.gaussian_rbm",
    "GenerativeDBNClassifier": "._estimators.generative_dbn_classifier",
    "LogPartition": "._core.partition",
    "MixedRBM": "._estimators.mixed_rbm",
    "RBMImputer": "._estimators.rbm_imputer",
    "SemiSupervisedKFold": "._estimators.semi_supervised",
}
__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
