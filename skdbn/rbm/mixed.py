"""The RBM for tables."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.declaration import estimator
from .._base.estimator import FitCall, Seed
from .._data.codec import Visible
from .._data.description import layout
from .._fitting import defaults
from .._fitting.rbms import RBMSettings, train_rbm
from .._fitting.run import held_out_share
from .._models.machine import MachineModel
from ._columns import column_chances
from ._methods import RBM


@estimator
class MixedRBM(RBM):
    """Restricted Boltzmann machine for tables with columns of any kind.

    Each categorical column has a softmax group. So has a column of numbers that are few, whole,
    bounded, skewed or often equal: one unit for each of its values, or for each of up to about 24
    bins, within which a histogram holds its shape. Samples then stay within the range of the
    training rows. Other numbers have the Gaussian units of :class:`GaussianRBM`.

    Methods that return rows give them the fitted table's column names and categories, and
    samples get its types too.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    column_types_ : list of str
        The type of each column.
    categories_ : list of list or None
        Each column's sorted categories or ordinal values; None for other numbers.
    unit_columns_ : ndarray of shape (n_units,)
        The column of each visible unit. Real columns come first, then binary ones, counts
        and categories or bins.
    components_ : ndarray of shape (n_components, n_units)
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_units,)
    variances_ : ndarray of shape (n_real_columns,)
        Each standardized real column's variance given the hidden layer.
    whitening_ : ndarray of shape (n_real_columns, n_real_columns) or None
        As for :class:`GaussianRBM`.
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

    n_components: int = 64
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    column_types: Mapping | Sequence | str | None = None
    hidden_units: str = "bernoulli"
    variance: float | str = "learn"
    covariance: str = "auto"
    sampler: str = "auto"
    n_gibbs_steps: int = 2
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
        data = self._data(call, Visible("mixed", self.column_types, finds_shapes=True))
        run = data.run(held_out_share(self))
        settings = replace(RBMSettings.of(self, self._defaults), searches=True)
        return train_rbm(settings, run, call.earlier)

    def column_proba(self, X: ArrayLike, column: Any) -> np.ndarray:
        """Return the probabilities of one column's values, given each row's other cells.

        They are exact where those have no gaps. Their product with the values is the cell's mean.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            What the column itself holds is ignored.
        column : str or int
            The name or position of a categorical, ordinal or binary column.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_values)
            In the order of the column's `categories_`; for a binary one, the lower value first.
        """
        return column_chances(self._density(), self._read(X), column)

    def _store(self, model: MachineModel) -> MachineModel:
        self.column_types_, self.categories_, self.unit_columns_ = layout(model.codec)
        return super()._store(model)
