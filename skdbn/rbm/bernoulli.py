"""The RBM for binary data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend
from .._base.declaration import estimator
from .._base.estimator import FitCall, Seed
from .._core.inference.diagnostics import pseudo_likelihood
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.assigned import assigned_rbm
from .._fitting.rbms import RBMSettings, train_rbm
from .._fitting.run import draw_seed, held_out_share
from .._models.machine import MachineModel, backend_for
from ._methods import RBM


@estimator
class BernoulliRBM(RBM):
    """Restricted Boltzmann machine for binary data, proportions and pixels.

    It takes the place of :class:`sklearn.neural_network.BernoulliRBM`, but has other
    defaults, and its `score_samples` is the log-likelihood.

    Weights from elsewhere can be assigned to the `components_` and intercepts of a new one.

    Grey values are used as they are, with one exception under ``sampler='auto'``: if their
    variance is under 0.7 of that of binary columns with the same means, each update
    draws zeros and ones from them.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights, for data scaled to [0, 1].
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    h_samples_ : ndarray of shape (n_chains, n_components)
        The hidden states of the chains of `partial_fit`. `fit` keeps no chains, and draws typical
        states in their place.
    history_ : dict of lists
        For each epoch the mean squared 'reconstruction_error' of some training rows.
        Validation rows add 'validation_loss', the mean squared error in filling in a
        hidden fifth of their cells, and 'free_energy_gap', which grows with overfitting.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import BernoulliRBM
    >>> X = load_digits().data
    >>> BernoulliRBM(32, n_iter=5, random_state=0).fit_transform(X).shape
    (1797, 32)
    """

    n_components: int = 256
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = "auto"
    hidden_units: str = "bernoulli"
    input_range: Sequence[float] | None = None
    sampler: str = "auto"
    n_gibbs_steps: int = 1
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

    _defaults = defaults.BERNOULLI_RBM

    def _fit(self, call: FitCall[MachineModel]) -> MachineModel:
        data = self._data(call, Visible("bernoulli", input_range=self.input_range))
        run = data.run(held_out_share(self))
        return train_rbm(RBMSettings.of(self, self._defaults), run, call.earlier)

    def _store(self, model: MachineModel) -> MachineModel:
        n_chains = model.training.batch_size if self.n_chains == "auto" else int(self.n_chains)
        arrays = model.training.checkpoint.arrays if model.training.checkpoint else {}
        self.h_samples_ = (
            arrays["chains_1"] if "chains_1" in arrays else model.typical_hidden(n_chains)
        )
        return super()._store(model)

    def __sklearn_is_fitted__(self) -> bool:
        """Weights that were assigned to a new RBM make it a fitted one, as in scikit-learn."""
        if (
            not hasattr(self, "_model")
            and {"components_", "intercept_hidden_"} <= vars(self).keys()
        ):
            visible_bias = getattr(self, "intercept_visible_", None)
            seed = draw_seed(self.random_state)
            self.model_ = assigned_rbm(
                self.components_,
                visible_bias,
                self.intercept_hidden_,
                self.hidden_units,
                self.input_range,
                seed,
            )
        return super().__sklearn_is_fitted__()

    def pseudo_likelihood(self, X: ArrayLike) -> np.ndarray:
        """Return each binary row's exact sum over cells of log p(cell | other cells).

        It needs no log Z, and takes ``n_features`` times as long as `free_energy`. Gaps do
        not count, and stand at their expected values among the other cells.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        pseudo_likelihood : ndarray of shape (n_samples,)
        """
        model, rows = self.model_, self._read(X)
        machine = model.machine(xp := backend_for(rows, self.device))

        def complete(xp: Backend, states: Array) -> Array:
            return pseudo_likelihood(machine, xp.copy(states))

        def with_gaps(xp: Backend, states: Array) -> Array:
            return pseudo_likelihood(machine, model.complete(xp, states), states == states)

        width = max(machine.sizes[0], 32 * machine.sizes[1])
        return model.codec.map_states(xp, rows, complete, with_gaps, width)
