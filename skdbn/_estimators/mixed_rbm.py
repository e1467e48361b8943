"""The RBM for tables."""

from typing import ClassVar

from .._core.parameters import Parameters
from .._core.public import public
from .._core.units import UNITS, Units
from .base import Run
from .columns import TableModel
from .dataset import Dataset
from .declaration import estimator
from .mixed_scaling import MixedScaling
from .rbm import BaseRBM
from .scaled_layer import ScaledLayerModel
from .statistics import Statistics


@estimator
class MixedLayerModel(ScaledLayerModel, TableModel):
    """One hidden layer over a table."""

    _architecture: ClassVar[tuple[str, ...]] = (*ScaledLayerModel._architecture, "column_types")

    def _units(self) -> list[Units]:
        return [self._training_scaling().units, UNITS[self.hidden_units]]

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> MixedScaling:
        return self._mixed_scaling(statistics, data)

    def _store(self, parameters: Parameters, run: Run) -> None:
        super()._store(parameters, run)
        self.column_types_ = self._state["column_types"]
        self.categories_ = self._state["table"]["categories"]
        self.unit_columns_ = self._state["scaling"]["columns"]


@public
@estimator
class MixedRBM(MixedLayerModel, BaseRBM):
    """Restricted Boltzmann machine for tables of binary, real, categorical and count columns.

    Real columns have the Gaussian units of :class:`GaussianRBM`, and each categorical column
    has a softmax group. A category that `fit` did not see counts as missing. Methods that
    return rows give them the fitted table's column names and categories, and samples get
    its types too: a column of integers is rounded.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    column_types_ : list of str
        The type of each column.
    categories_ : list of list or None
        Each column's sorted categories; None for a column of numbers.
    unit_columns_ : ndarray of shape (n_units,)
        The column of each visible unit. Real columns come first, then binary ones, counts
        and categories.
    components_ : ndarray of shape (n_components, n_units)
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_units,)
    variances_ : ndarray of shape (n_real_columns,)
        Each standardized real column's variance given the hidden layer.
    history_ : dict of lists
        As for :class:`BernoulliRBM`, with errors in scaled units.
    $attributes

    Examples
    --------
    >>> import pandas as pd
    >>> from skdbn import MixedRBM
    >>> kinds, weights = ["cat", "dog"] * 60, [4, 30, 5, None, 3, 24] * 20
    >>> pets = pd.DataFrame({"kind": kinds, "kg": weights})
    >>> rbm = MixedRBM(8, random_state=0).fit(pets)
    >>> rbm.sample(given=[None, 28.0])["kind"].tolist()
    ['dog']
    """
