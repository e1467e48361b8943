"""A stack of RBMs turned into a feed-forward net, and trained by backpropagation."""

import math
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Backend, get_backend
from .._core.network import Backpropagation, Network
from .._core.optimizers import Adam
from .._core.parameters import Parameters
from .._core.training import Objective
from .._core.units import UNITS, Units
from .base import Run
from .dataset import Dataset
from .declaration import estimator, parameter
from .deep import Layer
from .pretrained import PretrainedModel
from .progress import Progress
from .rules import AUTO, NON_NEGATIVE, SHARE, integer
from .trained import TrainedModel, weight_decay_parameter


@estimator
class FineTunedModel(PretrainedModel, TrainedModel):
    """The pretrained layers under an output layer."""

    _optimizer = Adam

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
    weight_decay: float = weight_decay_parameter()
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
        return int(np.clip(round(3000 * self.batch_size_ / n_rows), 30, 60))

    def _auto_learning_rate(self, n_inputs: int) -> float:
        rate = min(0.01, 0.14 / math.sqrt(n_inputs))
        return rate if self._state["hidden_units"] == "bernoulli" else rate / 2

    def _auto_input_dropout(self) -> float:
        return 0.2 if self.n_features_in_ > 200 and self.visible_units_ == "bernoulli" else 0.0

    def _fit_dataset(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> None:
        with progress.task("fit", 2) as phases:
            if self.__sklearn_is_fitted__():
                self._learn_scaling(data)
            else:
                try:
                    self._pretrain(data, validation, replace(phases, describe=None))
                except KeyboardInterrupt:
                    if hasattr(self, "rbms_"):  # keep them, in a net that can go on
                        untuned = copy(self).set_params(n_iter=0)
                        untuned._learn(self._run(data, validation, phases, online=False))
                        self._restore(untuned._learned())
                    raise
            self._output_layers(len(self._fitted_sizes()))
            self._learn(self._run(data, validation, phases, online), "fine-tuning")

    def _fitted_sizes(self) -> list[int]:
        return self._state["sizes"]

    def _network(self, xp: Backend, parameters: Parameters | None = None) -> Network:
        hidden = [UNITS[self._state["hidden_units"]]] * len(self._fitted_sizes())
        parameters = parameters or self._parameters().map(xp.asarray)
        return Network(xp, [*hidden, self._output()[0]], parameters)

    def _initial_parameters(self, run: Run) -> Parameters:
        rng = np.random.default_rng(self._state["seed"])
        machines = [rbm._unscaled_machine(get_backend("cpu")) for rbm in self.rbms_]
        weights = [machine.weights[0] for machine in machines]
        biases = [machine.biases[1] for machine in machines]
        sizes = [self.n_features_in_, *self._fitted_sizes(), self._output()[1]]
        for n_in, n_out in pairwise(sizes[len(weights) :]):
            weights.append(rng.normal(0, np.sqrt(2 / (n_in + n_out)), (n_in, n_out)))
            biases.append(np.zeros(n_out))
        return Parameters(weights, biases)

    def _parameters(self) -> Parameters:
        return Parameters(self.coefs_, self.intercepts_)

    def _store(self, parameters: Parameters, run: Run) -> None:
        self.coefs_, self.intercepts_ = list(parameters.weights), list(parameters.biases)

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        first = self._auto_input_dropout() if self.input_dropout == "auto" else self.input_dropout
        dropouts = [float(first), *[self.dropout] * len(self._fitted_sizes())]
        return Backpropagation(self._network(run.rows.xp, parameters), dropouts)

    def _layers(self, xp: Backend) -> list[Layer]:
        network = self._network(xp)
        return [partial(network.output, layer) for layer in range(len(self._fitted_sizes()))]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the fine-tuned features of `output_layer`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_features_out)
        """
        return self._map_layers(X, self._layers)
