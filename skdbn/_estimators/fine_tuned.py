"""A stack of RBMs turned into a feed-forward net, and trained by backpropagation."""

import math
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend, get_backend
from .._core.network import Backpropagation, Network, targets_of
from .._core.parameters import Parameters
from .._core.rows import Rows
from .._core.training import Objective
from .._core.units import UNITS, Units
from .base import Run
from .declaration import estimator, parameter
from .deep import Layer
from .gaps import TrainedOnCompletedRows
from .pretrained import PretrainedModel
from .rules import AUTO, NON_NEGATIVE, SHARE, integer, options
from .trained import Metrics, weight_decay_parameter

_FIELD_SPREAD = 1.5


@estimator
class FineTunedModel(PretrainedModel, TrainedOnCompletedRows):
    """The pretrained layers under an output layer."""

    hidden_units: str = parameter(
        default="bernoulli",
        rule=options("bernoulli", "rectified"),
        doc="Logistic units, or rectified ones, ``max(0, x)``.",
    )
    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""First step size of Adam in fine-tuning. 'auto' is ``0.14 / sqrt(n_features)``, at
        most 0.01, and half of that for rectified units.""",
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="""Rows per update in fine-tuning. 'auto' is a fiftieth of the rows, kept within 32
        to 200. In a first `partial_fit` it is 32.""",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="""Epochs of fine-tuning. 'auto' makes 3,000 updates, in 30 to 60 epochs.""",
    )
    weight_decay: float | str = weight_decay_parameter()
    dropout: float = parameter(
        default=0.1, rule=SHARE, doc="Share of the hidden units dropped in fine-tuning."
    )
    input_dropout: float | str = parameter(
        default="auto",
        rule=SHARE | AUTO,
        doc="""Share of the inputs dropped in fine-tuning. 'auto' is 0.2 for over 200 Bernoulli
        inputs, which tend to repeat each other, and otherwise 0.""",
    )

    def _output(self) -> tuple[Units, int]:
        """Return the kind and the number of the output units."""
        raise NotImplementedError

    def _auto_batch_size(self, n_rows: int) -> int:
        return int(np.clip(n_rows // 50, 32, 200))

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(3000, n_rows, 30, 60)

    def _auto_learning_rate(self, n_inputs: int) -> float:
        rate = min(0.01, 0.14 / math.sqrt(n_inputs))
        return rate if self._state["hidden_units"] == "bernoulli" else rate / 2

    def _auto_input_dropout(self) -> float:
        return 0.2 if self.n_features_in_ > 200 and self.visible_units_ == "bernoulli" else 0.0

    def _hidden_layers(self) -> list[tuple[Units, int]]:
        """Return the kind and the number of each hidden layer's units."""
        return [(UNITS[self._state["hidden_units"]], size) for size in self._fitted_sizes()]

    def _dropouts(self) -> list[float]:
        first = self._auto_input_dropout() if self.input_dropout == "auto" else self.input_dropout
        return [float(first), *[self.dropout] * len(self._hidden_layers())]

    def _network(self, xp: Backend, parameters: Parameters | None = None) -> Network:
        units = [kind for kind, _ in [*self._hidden_layers(), self._output()]]
        return Network(xp, units, parameters or self._parameters().map(xp.asarray))

    def _can_be_tuned(self) -> bool:
        return bool(getattr(self, "rbms_", None))  # the other layers start at random

    def _extension(self, xp: Backend) -> Layer:
        """Return the function from scaled rows to the net's inputs."""
        return lambda inputs: inputs

    def _pretrained_parameters(self) -> Parameters:
        """Return the lower layers of the net, as far as pretraining has set them."""
        machines = [rbm._unscaled_machine(get_backend("cpu")) for rbm in self.rbms_]
        return Parameters([m.weights[0] for m in machines], [m.biases[1] for m in machines])

    def _with_random_layers(self, parameters: Parameters) -> Parameters:
        """Add the layers that pretraining has not set."""
        rng = np.random.default_rng(self._state["seed"])
        weights, biases = parameters.weights, parameters.biases
        sizes = [self._n_visible, *(n for _, n in [*self._hidden_layers(), self._output()])]
        for n_in, n_out in pairwise(sizes[len(weights) :]):
            weights.append(rng.random((n_in, n_out), np.float32))
            weights[-1] -= 0.5
            weights[-1] *= math.sqrt(24 / (n_in + n_out))  # Glorot's variance
            biases.append(np.zeros(n_out))
        return parameters

    def _initial_parameters(self, run: Run) -> Parameters:
        parameters = self._with_random_layers(self._pretrained_parameters())
        self._wake_units(parameters, run)
        return parameters

    def _most_gain(self, run: Run) -> float:
        """Return the factor by which a layer may be widened: none for a gentle fine-tuning."""
        idle = self.n_iter == 0 and not run.online
        return 1.0 if idle or run.rows.n_rows < 10 else 1 + 2000 * self.learning_rate_

    def _wake_units(self, parameters: Parameters, run: Run) -> None:
        """Move the hidden fields to where the units bend, since learning stalls elsewhere.

        ``max(0, x)`` has no slope where an RBM's unit is quiet, so mean fields rise to zero.
        Logistic units are linear over a narrow field, so it is widened around its mean.
        """
        xp, rectified = run.rows.xp, self._state["hidden_units"] == "rectified"
        most_gain = 1 if rectified else self._most_gain(run)
        if most_gain == 1 and not rectified:
            return
        weights, biases = parameters.weights, parameters.biases
        outputs = run.rows.take(run.rows.some(256))[0]
        for layer, (units, _) in enumerate(self._hidden_layers()):
            field = xp.to_numpy(
                xp.affine(outputs, *map(xp.asarray, (weights[layer], biases[layer])))
            )
            mean, spread = field.mean(axis=0), math.sqrt(field.var(axis=0).mean())
            gain = min(max(_FIELD_SPREAD / max(spread, 1e-9), 1), most_gain)
            shift = (-mean).clip(min=0) if rectified else (1 - gain) * mean
            weights[layer], biases[layer] = gain * weights[layer], gain * biases[layer] + shift
            units.activate(xp, outputs := xp.asarray(gain * field + shift))

    def _parameters(self) -> Parameters:
        return Parameters(self.coefs_, self.intercepts_)

    def _store(self, parameters: Parameters, run: Run) -> None:
        self.coefs_, self.intercepts_ = list(parameters.weights), list(parameters.biases)

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        return Backpropagation(self._network(run.rows.xp, parameters), self._dropouts())

    def _measure_squared_error(
        self, parameters: Parameters, probe: Rows, validation: Rows | None
    ) -> Metrics:
        network = self._network(probe.xp, parameters)

        def error(*batch: Array) -> Array:
            return ((network.last_output(batch[0]) - targets_of(probe.xp, batch)) ** 2).mean(axis=1)

        sets = {"loss": probe, "validation_loss": validation}
        return {name: rows.mean(error) for name, rows in sets.items() if rows is not None}

    def _first_field(self, parameters: Parameters, xp: Backend, inputs: Array) -> Array:
        return self._network(xp, parameters).field(0, inputs)

    def _last_fields(self, X: ArrayLike) -> np.ndarray:
        xp, X = self._inputs(X)
        network, extend, width = self._network(xp), self._extension(xp), self._widest()
        return self._map_inputs(xp, lambda _, inputs: network.last_field(extend(inputs)), X, width)

    def _layers(self, xp: Backend) -> list[Layer]:
        network, extend = self._network(xp), self._extension(xp)
        upper = [partial(network.output, layer) for layer in range(1, len(self._fitted_sizes()))]
        return [lambda inputs: network.output(0, extend(inputs)), *upper]
