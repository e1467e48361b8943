"""The deep belief net as a classifier."""

import numpy as np
from numpy.typing import ArrayLike

from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .._core.units import Categorical, Units
from .classifier import BaseClassifier
from .declaration import estimator
from .fine_tuned import FineTunedModel
from .trained import Metrics


@estimator
class NetClassifier(BaseClassifier, FineTunedModel):
    """A feed-forward net under a softmax."""

    def _output(self) -> tuple[Units, int]:
        return Categorical(), len(self.classes_)

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        network = self._network(probe.xp, parameters)
        return self._measure_scores(network.last_field, probe, validation)

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._last_fields(X)


@public
@estimator
class DBNClassifier(NetClassifier):
    """Classifier that pretrains a stack of RBMs and fine-tunes it by backpropagation.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        Each layer's weights, the first for scaled inputs. The last feeds a softmax,
        also when there are two classes. They are averaged over the last updates.
    intercepts_ : list of ndarray of shape (n_outputs,)
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers as pretraining left them; empty without pretraining.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of fine-tuning the log 'loss' of some training rows. Validation
        rows add their 'validation_loss', and their accuracy as 'validation_score'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdbn import DBNClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> DBNClassifier((64, 64), random_state=0).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """
