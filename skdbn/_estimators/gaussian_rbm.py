"""The RBM for real values."""

from .._core.public import public
from .._core.units import UNITS, Units
from .dataset import Dataset
from .declaration import estimator
from .rbm import BaseRBM
from .scaled_layer import ScaledLayerModel
from .scaling import Scaling
from .statistics import Statistics


@public
@estimator
class GaussianRBM(ScaledLayerModel, BaseRBM):
    """Restricted Boltzmann machine for real values.

    With ``z`` the standardized row and ``s = z / sqrt(variances_)``, the energy is
    ``s @ s / 2 - s @ intercept_visible_ - h @ intercept_hidden_ - h @ components_ @ s``.
    Scores are log-densities in the units of the data, like those of
    :class:`sklearn.mixture.GaussianMixture`.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    variances_ : ndarray of shape (n_features,)
        Each standardized column's variance given the hidden layer.
    history_ : dict of lists
        As for :class:`BernoulliRBM`, with errors in standardized units.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdbn import GaussianRBM
    >>> rbm = GaussianRBM(8, random_state=0).fit(load_iris().data)
    >>> rbm.sample(3).shape
    (3, 4)
    """

    def _units(self) -> list[Units]:
        return [UNITS["gaussian"], UNITS[self.hidden_units]]

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling:
        return Scaling.to_standard(statistics)
