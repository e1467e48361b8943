"""The RBM over inputs and label."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._backend import Array
from .._base.classifier import Classifier
from .._base.declaration import estimator
from .._base.density import sample_request
from .._base.estimator import FitCall, Seed
from .._base.lazy import lazy_for_dask
from .._base.machine import MachineEstimator
from .._core.model.classification import hidden_means, label_scores
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.rbms import LabelObjective, RBMSettings, train_gap_rbm, train_label_rbm
from .._fitting.run import gather, held_out_share
from .._models.density import Density
from .._models.machine import (
    LabeledMachineModel,
    backend_for,
)


def _models_inputs(rbm: DiscriminativeRBMClassifier) -> bool:
    model = getattr(rbm, "model_", None)
    if not (model.models_inputs if model else rbm.objective != "discriminative"):
        raise AttributeError("sample needs a fit with objective='generative' or 'hybrid'.")
    return True


@estimator
class DiscriminativeRBMClassifier(
    Classifier[LabeledMachineModel], MachineEstimator[LabeledMachineModel]
):
    """RBM over the inputs and the label, which predicts by the exact p(y | x).

    Gaussian inputs are standardized and have variance 1 given the hidden layer.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    components_ : ndarray of shape (n_components, n_features)
        The weights to the scaled inputs.
    label_components_ : ndarray of shape (n_components, n_classes)
        The weights to the label.
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    intercept_label_ : ndarray of shape (n_classes,)
    visible_units_ : str
    history_ : dict of lists
        For each epoch the log 'loss' of some training rows. Validation rows add their
        'validation_loss', and their accuracy as 'validation_score'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdbn import DiscriminativeRBMClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> DiscriminativeRBMClassifier(random_state=0).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """

    n_components: int = 256
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    objective: str = "hybrid"
    generative_weight: float = 0.01
    class_weight: Mapping | str | None = None
    unlabeled: Any = None
    unlabeled_weight: float = 0.1
    hidden_units: str = "bernoulli"
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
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

    _defaults = defaults.LABEL_RBM
    _has_phases = True

    def _fit(self, call: FitCall[LabeledMachineModel]) -> LabeledMachineModel:
        data = self._data(call, gather(Visible, self))
        run = self._with_labels(call, data, keeps_unlabeled=True).run(held_out_share(self))
        gap_rbm = train_gap_rbm(run, call.earlier.gap_rbm if call.earlier else None, self.n_iter)
        settings, goal = RBMSettings.of(self, self._defaults), gather(LabelObjective, self)
        run = run.completed(gap_rbm.complete_rows)
        return train_label_rbm(settings, goal, run, call.earlier, gap_rbm)

    def _store_weights(self, parameters: Parameters) -> None:
        super()._store_weights(parameters)
        self.label_components_, self.intercept_label_ = parameters.weights[1], parameters.biases[2]

    def _weights(self) -> Parameters:
        biases = [self.intercept_visible_, self.intercept_hidden_, self.intercept_label_]
        return Parameters([self.components_.T, self.label_components_], biases)

    def _on_inputs(self, X: ArrayLike, compute: Callable[[Machine, Array], Array]) -> np.ndarray:
        model, rows = self.model_, self._read(X)
        return model.map(backend_for(rows, self.device), rows, compute, model.sizes[0])

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._on_inputs(X, label_scores)

    @lazy_for_dask
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the hidden units' means, with the label summed out.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
        """
        return self._on_inputs(X, hidden_means)

    @available_if(_models_inputs)
    def sample(
        self,
        n_samples: int | None = None,
        *,
        y: ArrayLike | None = None,
        given: Any = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        n_temperatures: int | str = "auto",
        random_state: Seed = None,
    ) -> Any:
        """Draw inputs from a model that was trained with a generative term.

        Real inputs need ``objective='generative'``. Their variance of 1 given the hidden layer
        makes the samples about a quarter wider than the data.

        Parameters
        ----------
        n_samples : int, default=None
            Number of rows; by default that of `y`, `given` or `init`, or else 1.
        y : label or array-like of shape (n_samples,), default=None
            The class of every row, or of each. None leaves it to the model.
        given, init, n_steps, n_temperatures, random_state
            As in :meth:`BernoulliRBM.sample`.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_samples, n_features)
        """
        labels, seed = self._label_states(y), self._seed(random_state)
        if self.model_.spreads_samples:
            raise ValueError(
                "A model that mainly predicts would draw real inputs far from the data. "
                "To sample, fit with objective='generative'."
            )
        request = sample_request(
            self, seed, n_samples, given, init, n_steps, n_temperatures, labels
        )
        return Density(self.model_, self._annealing()).sample(request)
