"""The deep belief net as a regressor."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array

from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .._core.units import UNITS, Units
from .base import Run
from .dataset import Dataset
from .declaration import estimator, parameter
from .fine_tuned import FineTunedModel
from .progress import Progress
from .rules import AUTO, NON_NEGATIVE, integer
from .scaling import Scaling
from .statistics import Statistics
from .supervised import SupervisedModel
from .trained import Metrics

_FEW_ROWS = 200


@public
@estimator
class DBNRegressor(RegressorMixin, SupervisedModel, FineTunedModel):
    """Regressor that pretrains a stack of RBMs and fine-tunes it on the squared error.

    There may be one target or many, at any scale: each is standardized.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        Each layer's weights, from scaled inputs to standardized targets.
    intercepts_ : list of ndarray of shape (n_outputs,)
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers as pretraining left them; empty without pretraining.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of fine-tuning the 'loss' of some training rows: their mean squared
        error in standardized targets. Validation rows add their 'validation_loss'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skdbn import DBNRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> DBNRegressor((64, 64), random_state=0).fit(X, y).score(X, y) > 0.45
    True
    """

    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="""Epochs of fine-tuning. 'auto' makes 6,000 updates, in 30 to 150 epochs; under 200
        rows it is 100, and the automatic `learning_rate` is doubled.""",
    )
    weight_decay: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""The weights shrink by ``learning_rate * weight_decay`` of their size per update.
        'auto' is ``100 / n_samples``, at most 0.3.""",
    )

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(6000, n_rows, 30, 100 if n_rows < _FEW_ROWS else 150)

    def _auto_learning_rate(self, n_inputs: int) -> float:
        hurried = self.n_iter == "auto" and self._state["n_rows"] < _FEW_ROWS
        return super()._auto_learning_rate(n_inputs) * (2 if hurried else 1)

    def _auto_weight_decay(self, n_rows: int) -> float:
        return min(100 / n_rows, 0.3)

    def _read_targets(self, y: np.ndarray, *, reset: bool, classes: Any) -> np.ndarray:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        if reset:
            self._remember(target_shape=list(y.shape[1:]))
        y = y.reshape(len(y), -1)
        if y.shape[1] != self._output()[1]:
            raise ValueError(f"y has {y.shape[1]} targets, but the model has {self._output()[1]}.")
        return y

    def _run(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> Run:
        known = data.only_labeled()
        statistics = Statistics.of(Dataset(known.y, None, known.index, known.weights))
        if "target_statistics" in self._state:
            statistics = Statistics(**self._state["target_statistics"]).merge(statistics)
        scaling = Scaling.to_standard(statistics)
        scaling = scaling._replace(scale=scaling.scale * (statistics.high > statistics.low))
        self._remember(target_statistics=statistics._asdict(), target_scaling=scaling._asdict())
        return super()._run(data, validation, progress, online)

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return Scaling(**self._state["target_scaling"]).apply(y)

    def _output(self) -> tuple[Units, int]:
        return UNITS["gaussian"], int(np.prod(self._state["target_shape"]))

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        return self._measure_squared_error(parameters, probe, validation)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the targets, in the units and the shape in which they were given.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        standardized = self._last_fields(X)
        targets = Scaling(**self._state["target_scaling"]).undo(standardized, np.dtype(float))
        return targets.reshape(-1, *self._state["target_shape"])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the labeled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        r2 : float
        """
        return self._score_labeled(r2_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
