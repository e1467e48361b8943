"""Estimators with several hidden layers, of which `transform` returns one or all."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from .._data.codec import Visible
from .._fitting.run import Data
from .estimator import AnyModel, Estimator, FitCall
from .lazy import lazy_for_dask


class Deep[Model: AnyModel](Estimator[Model]):
    """The choice of `output_layer`, and the fitted estimators inside."""

    hidden_layer_sizes: int | Sequence[int]
    output_layer: int | str

    def _output_layers(self, n_layers: int) -> range:
        """Return the hidden layers that `transform` returns."""
        if self.output_layer == "all":
            return range(n_layers)
        if self.output_layer not in range(-n_layers, n_layers):
            raise ValueError(
                f"output_layer={self.output_layer!r} is neither 'all' nor the index of one of "
                f"the {n_layers} hidden layers."
            )
        index = int(self.output_layer) % n_layers
        return range(index, index + 1)

    @lazy_for_dask
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the features of `output_layer`, which are means and not samples.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_features_out)
        """
        model = self.model_
        return model.features(self._read(X), self.device, self._output_layers(len(model.sizes)))

    def _check_features(self, H: ArrayLike) -> tuple[np.ndarray, range]:
        """Check what `transform` returned, and return it with the layers that it holds."""
        layers, features = (
            self._output_layers(len(self.model_.sizes)),
            check_array(H, input_name="H"),
        )
        if features.shape[1] != self._n_features_out:
            raise ValueError(f"H has {features.shape[1]} columns, not {self._n_features_out}.")
        return features, layers

    def _top_features(self, H: ArrayLike) -> tuple[np.ndarray, int]:
        """Return the columns of the top layer in what `transform` returned, and its height."""
        features, layers = self._check_features(H)
        return features[:, -self.model_.sizes[layers[-1]] :], layers.stop

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A new `device` also reaches the fitted models inside."""

        def moved(model: Any) -> Any:
            return copy(model).set_params(device=params["device"])

        for name, value in self._learned().items() if "device" in params else ():
            if name.endswith("rbms_"):
                setattr(self, name, [*map(moved, value)])
            elif name == "dbm_":
                setattr(self, name, moved(value))
        return super().set_params(**params)

    def _data(self, call: FitCall[Model], visible: Visible) -> Data:
        if not isinstance(getattr(self, "pretrainer", None), FrozenEstimator):  # it has its own
            self._output_layers(np.size(self.hidden_layer_sizes))
        return super()._data(call, visible)

    @property
    def _n_features_out(self) -> int:
        sizes = self.model_.sizes
        return sum(sizes[layer] for layer in self._output_layers(len(sizes)))
