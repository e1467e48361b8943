"""The parameters of estimators with several hidden layers."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._backend import Array, Backend
from .._core.machine import Machine
from .base import Run
from .declaration import estimator, parameter
from .gaps import complete_rows
from .rules import INDEX, integer, options, several
from .visible_units import AnyVisibleUnits

Layer = Callable[[Array], Array]


def hidden_layer_sizes_parameter(default: tuple[int, ...]) -> Any:
    """Declare `hidden_layer_sizes`."""
    return parameter(
        default=default,
        rule=several(integer(1)) | integer(1),
        doc="Units in each hidden layer, from the input up.",
        kw_only=False,
    )


def upward_layers(xp: Backend, rbms: Sequence[Any]) -> list[Layer]:
    """Return for each RBM the function from its inputs to its hidden means."""
    return [partial(_hidden_means, rbm._unscaled_machine(xp)) for rbm in rbms]


def _hidden_means(machine: Machine, inputs: Array) -> Array:
    return machine.mean(1, [inputs])


def lift_rows(rbm: Any, run: Run, sample: bool = False) -> Run:
    """Return the run of the layer above `rbm`: on its hidden means, or on samples."""
    run = complete_rows(rbm, run)
    machine = rbm._unscaled_machine(run.rows.xp.spawn(2, rbm.n_iter_, rbm._state["seed"]))
    means, width = partial(_hidden_means, machine), machine.sizes[1]
    if sample:
        rows = replace(run.rows.map(lambda V: machine.sample(1, [V]), width), random=True)
    else:
        rows = run.rows.map(means, width).cached()
    return replace(
        run, rows=rows, validation=run.validation and run.validation.map(means, width).cached()
    )


@estimator
class DeepModel(AnyVisibleUnits):
    """A stack of hidden layers, of which `transform` returns one or all."""

    _architecture: ClassVar[tuple[str, ...]] = (
        "hidden_layer_sizes",
        "visible_units",
        "column_types",
        "hidden_units",
    )

    hidden_layer_sizes: int | Sequence[int] = hidden_layer_sizes_parameter((256, 256))
    output_layer: int | str = parameter(
        default=-1,
        rule=INDEX | options("all"),
        doc="The index of the hidden layer that `transform` returns, or all side by side.",
    )

    def _sizes(self) -> list[int]:
        return np.ravel(self.hidden_layer_sizes).tolist()

    def _fitted_sizes(self) -> list[int]:
        raise NotImplementedError

    def _widest(self) -> int:
        """Return the most cells that a row takes up in any dense layer."""
        return max(self._fitted_sizes())

    def _layer_histories(self) -> dict[str, Any]:
        return {f"pretraining, layer {n}": rbm.history_ for n, rbm in enumerate(self.rbms_)}

    def _layers(self, xp: Backend) -> list[Layer]:
        """Return for each hidden layer the function from its inputs to its features."""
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

    def _map_layers(
        self, X: object, build: Callable[[Backend], Sequence[Layer]], only_top: bool = False
    ) -> np.ndarray:
        """Pass rows up through the layers that `build` makes, and return the features."""
        xp, X = self._inputs(X)
        sizes = self._fitted_sizes()
        layers = build(xp)
        wanted = range(len(sizes))[-1:] if only_top else self._output_layers(len(sizes))

        def features(xp: Backend, inputs: Array) -> Array:
            outputs = [inputs := layer(inputs) for layer in layers[: wanted.stop]]
            return xp.lib.concatenate(outputs, axis=1) if len(wanted) > 1 else outputs[-1]

        return self._map_inputs(xp, features, X, self._widest())

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the features of `output_layer`, by one pass upward that does not sample.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_features_out)
        """
        return self._map_layers(X, self._layers)

    def _check_features(self, H: ArrayLike) -> tuple[np.ndarray, range]:
        """Check what `transform` returned, and return it with the layers that it holds."""
        self._check_fitted()
        features = check_array(H, input_name="H")
        if features.shape[1] != self._n_features_out:
            raise ValueError(f"H has {features.shape[1]} columns, not {self._n_features_out}.")
        return features, self._output_layers(len(self._fitted_sizes()))

    def _top_features(self, H: ArrayLike) -> tuple[int, np.ndarray]:
        """Return the height and the columns of the top layer in what `transform` returned."""
        features, layers = self._check_features(H)
        return layers.stop, features[:, -self._fitted_sizes()[layers[-1]] :]

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A new `device` also reaches the fitted models inside."""

        def moved(model: Any) -> Any:
            return copy(model).set_params(device=params["device"])

        for name, value in self._learned().items() if "device" in params else ():
            if name.endswith("rbms_"):
                setattr(self, name, [*map(moved, value)])
            elif name == "dbm_":
                self.dbm_ = moved(value)
        return super().set_params(**params)

    @property
    def _n_features_out(self) -> int:
        sizes = self._fitted_sizes()
        return sum(sizes[layer] for layer in self._output_layers(len(sizes)))
