"""The parameters of estimators with several hidden layers."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np

from .._backend import Array, Backend
from .declaration import estimator, parameter
from .rules import INDEX, integer, options, several
from .visible_units import AnyVisibleUnits

Layer = Callable[[Array], Array]


@estimator
class DeepModel(AnyVisibleUnits):
    """A stack of hidden layers, of which `transform` returns one or all."""

    _architecture: ClassVar[tuple[str, ...]] = (
        "hidden_layer_sizes",
        "visible_units",
        "hidden_units",
    )

    hidden_layer_sizes: int | Sequence[int] = parameter(
        default=(256, 256),
        rule=several(integer(1)) | integer(1),
        doc="Units in each hidden layer, from the input up.",
        kw_only=False,
    )
    output_layer: int | str = parameter(
        default=-1,
        rule=INDEX | options("all"),
        doc="The index of the hidden layer that `transform` returns, or all side by side.",
    )

    def _sizes(self) -> list[int]:
        return np.ravel(self.hidden_layer_sizes).tolist()

    def _fitted_sizes(self) -> list[int]:
        raise NotImplementedError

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

    def _map_layers(self, X: object, build: Callable[[Backend], Sequence[Layer]]) -> np.ndarray:
        """Pass rows up through the layers that `build` makes, and return the features."""
        xp, X = self._inputs(X)
        sizes = self._fitted_sizes()
        layers, wanted = build(xp), self._output_layers(len(sizes))

        def features(xp: Backend, inputs: Array) -> Array:
            outputs = [inputs := layer(inputs) for layer in layers[: wanted.stop]]
            return xp.lib.concatenate(outputs, axis=1) if len(wanted) > 1 else outputs[-1]

        return self._map_inputs(xp, features, X, max(sizes))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A new `device` also reaches the RBMs in `rbms_`."""
        if "device" in params and hasattr(self, "rbms_"):
            self.rbms_: list[Any] = [copy(rbm).set_params(device=params["device"]) for rbm in self.rbms_]
        return super().set_params(**params)

    @property
    def _n_features_out(self) -> int:
        sizes = self._fitted_sizes()
        return sum(sizes[layer] for layer in self._output_layers(len(sizes)))
