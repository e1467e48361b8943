"""The RBM for real values."""

from dataclasses import KW_ONLY, replace

from .._base.declaration import estimator, parameter
from .._base.estimator import FitCall, Seed
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.rbms import RBMSettings, train_rbm
from .._fitting.run import held_out_share
from .._models.machine import MachineModel
from ._methods import RBM


@estimator
class GaussianRBM(RBM):
    """Restricted Boltzmann machine for real values.

    With ``z`` the standardized row and ``s = z / sqrt(variances_)``, the energy is
    ``w @ w / 2 - s @ intercept_visible_ - h @ intercept_hidden_ - h @ components_ @ s``,
    where ``w = s @ whitening_`` carries the columns' correlations given the hidden layer.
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
    whitening_ : ndarray of shape (n_features, n_features) or None
        The inverse root of their correlation matrix given the hidden layer. None where they are
        independent, so that ``w = s``.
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

    n_components: int = 64
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    hidden_units: str = "bernoulli"
    variance: float | str = "learn"
    covariance: str = "auto"
    sampler: str = "auto"
    n_gibbs_steps: int = parameter(
        default=5, doc="Gibbs steps per update. Chains mix slowly once the variances are small."
    )
    n_chains: int | str = "auto"
    sparsity_target: float | None = None
    center: bool = True
    average: bool = True
    learning_rate_schedule: str = "linear"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    warm_start: bool = False
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    _defaults = defaults.SEARCHED_RBM
    _has_phases = True

    def _fit(self, call: FitCall[MachineModel]) -> MachineModel:
        data = self._data(call, Visible("gaussian"))
        run = data.run(held_out_share(self))
        settings = replace(RBMSettings.of(self, self._defaults), searches=True)
        return train_rbm(settings, run, call.earlier)
