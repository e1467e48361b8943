"""The RBM over inputs and label."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._core.classification import Hybrid, Terms, hidden_means, label_scores
from .._core.contrastive import Contrastive
from .._core.machine import Machine
from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .._core.training import Objective
from .._core.units import UNITS, Categorical, Units
from .base import Run
from .bernoulli_rbm import input_range_parameter
from .classifier import BaseClassifier
from .declaration import estimator, parameter
from .gaps import TrainedOnCompletedRows
from .generative import GenerativeModel
from .rules import AUTO, NON_NEGATIVE, integer, options
from .scaled_layer import limited_weights_rate
from .trained import Metrics, weight_decay_parameter


@estimator
class LabeledMachine(BaseClassifier):
    """The parameters of a machine with the label as one of its layers."""

    _trains_on_unlabeled = True

    objective: str = parameter(
        default="hybrid",
        rule=options("discriminative", "generative", "hybrid"),
        doc="""Maximize log p(y | x), whose gradient is exact; log p(x, y), by sampling; or
        the first plus `generative_weight` times the second.""",
    )
    generative_weight: float = parameter(
        default=0.01, rule=NON_NEGATIVE, doc="Weight of log p(x, y) in the hybrid objective."
    )
    unlabeled_weight: float = parameter(
        default=0.1,
        rule=NON_NEGATIVE,
        doc="""Weight of log p(x) on unlabeled rows. In `fit` these fill at most half of a
        batch, however many there are.""",
    )

    def _label_states(self, y: ArrayLike | None) -> np.ndarray | None:
        self._check_fitted()
        return None if y is None else self._targets(self._encode(np.ravel(y)))


def _models_inputs(model: "DiscriminativeRBMClassifier") -> bool:
    if not getattr(model, "_state", {}).get("models_inputs", model._generative()):
        raise AttributeError("sample needs a fit with objective='generative' or 'hybrid'.")
    return True


@public
@estimator
class DiscriminativeRBMClassifier(LabeledMachine, TrainedOnCompletedRows, GenerativeModel):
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

    _architecture = ("n_components", "visible_units", "column_types", "hidden_units")

    n_components: int = parameter(
        default=256, rule=integer(1), doc="Number of hidden units.", kw_only=False
    )
    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""First step size of Adam. 'auto' is ``0.15 / sqrt(n_features)``, or
        ``1.5 / sqrt(n_features * n_components)`` for the generative objective, and at most
        0.02, or 0.003 for the generative objective on real inputs. Between those and real
        hidden units it is :class:`GaussianRBM`'s.""",
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="""Rows per update. 'auto' is a fiftieth of the rows, kept within 32 to 100. In a
        first `partial_fit` it is 32.""",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="""Epochs. 'auto' makes 3,000 updates, in 20 to 80 epochs.""",
    )
    weight_decay: float = weight_decay_parameter()
    input_range: Sequence[float] | None = input_range_parameter()

    def _units(self) -> list[Units]:
        return [self._first_units(), UNITS[self.hidden_units], Categorical()]

    def _generative(self) -> float:
        """Return the weight of log p(x, y)."""
        weights = {"discriminative": 0.0, "generative": 1.0, "hybrid": self.generative_weight}
        return weights.get(self.objective, 0.0)

    def _auto_batch_size(self, n_rows: int) -> int:
        return int(np.clip(n_rows // 50, 32, 100))

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(3000, n_rows, 20, 80)

    def _auto_learning_rate(self, n_inputs: int) -> float:
        if not any(units.bounded for units in self._units()[:2]):
            return limited_weights_rate(n_inputs, self.n_components)
        if self.objective == "generative":
            most = 0.02 if self._first_units().bounded else 0.003
            return min(most, 1.5 / math.sqrt(n_inputs * self.n_components))
        return min(0.02, 0.15 / math.sqrt(n_inputs))

    def _initial_parameters(self, run: Run) -> Parameters:
        deviations = [self._first_deviation(run.rows.width), 0.3]
        return self._random_parameters(deviations, hidden_field=-1)

    def _first_deviation(self, n_inputs: int) -> float | np.ndarray:
        """Return the size of each hidden unit's first weights to the inputs.

        Strong units bend p(y | x) early, but many of them over few real inputs make modes far
        from the data, which the chains may never find to remove.
        """
        if self._first_units().bounded:
            return 2 / math.sqrt(n_inputs)
        if self.objective == "generative":
            return 1 / math.sqrt(n_inputs + self.n_components)
        return 2 / np.sqrt(n_inputs + np.arange(self.n_components))

    def _parameters(self) -> Parameters:
        biases = [self.intercept_visible_, self.intercept_hidden_, self.intercept_label_]
        return Parameters([self.components_.T, self.label_components_], biases)

    def _store(self, parameters: Parameters, run: Run) -> None:
        super()._store(parameters, run)
        self.label_components_, self.intercept_label_ = parameters.weights[1], parameters.biases[2]
        self._remember(models_inputs=bool(self._generative() or run.partly_labeled))

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        unlabeled = self.unlabeled_weight if run.partly_labeled else None
        if self.objective == "generative" and unlabeled is None:
            return self._contrastive(Contrastive, parameters, run)
        terms = Terms(float(self.objective != "generative"), self._generative(), unlabeled)
        return self._contrastive(Hybrid, parameters, run, terms=terms)

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        machine = Machine(probe.xp, self._units(), parameters)
        return self._measure_scores(lambda X: label_scores(machine, X), probe, validation)

    def _on_inputs(self, X: ArrayLike, compute: Any) -> np.ndarray:
        xp, X = self._inputs(X)
        machine = self._machine(xp)
        return self._map_inputs(xp, lambda _, V: compute(machine, V), X, machine.sizes[1])

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._on_inputs(X, label_scores)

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
        given: ArrayLike | None = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        n_temperatures: int | str = "auto",
        random_state: Any = None,
    ) -> Any:
        """Draw inputs from a model that was trained with a generative term.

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
        labels = self._label_states(y)
        return self._sample(n_samples, given, init, n_steps, n_temperatures, random_state, labels)
