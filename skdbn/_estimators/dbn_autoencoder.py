"""The deep belief net unrolled into an encoder and a decoder."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend, get_backend
from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .._core.units import UNITS, Units
from .base import Run
from .dataset import dense, has_gaps, precision
from .declaration import estimator, parameter
from .deep import hidden_layer_sizes_parameter
from .fine_tuned import FineTunedModel
from .rules import AUTO, SHARE, integer
from .trained import Metrics

_LEAST_SPREAD = 0.4


@public
@estimator
class DBNAutoencoder(FineTunedModel):
    """Deep autoencoder: a stack of RBMs, unrolled and fine-tuned to reconstruct its input.

    The last of `hidden_layer_sizes` is the code, whose units are linear. Bernoulli
    inputs are reconstructed by cross-entropy, and Gaussian ones by squared error.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        The weights of the encoder and then of the decoder, for scaled data.
    intercepts_ : list of ndarray of shape (n_outputs,)
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers as pretraining left them, the last with Gaussian hidden units.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of fine-tuning the 'loss' of some training rows: their mean squared
        error in scaled units. Validation rows add their 'validation_loss'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdbn import DBNAutoencoder
    >>> autoencoder = DBNAutoencoder((32, 2), random_state=0)
    >>> codes = autoencoder.fit_transform(load_iris().data)
    >>> codes.shape, autoencoder.inverse_transform(codes).shape
    ((150, 2), (150, 4))
    """

    hidden_layer_sizes: int | Sequence[int] = hidden_layer_sizes_parameter((256, 32))
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="""Epochs of fine-tuning. 'auto' makes 6,000 updates, in at least 30 epochs. Wide codes
        overfit sooner, so the most is 300 over the root of the code's size, within 60 to 150.""",
    )
    dropout: float = parameter(
        default=0.0, rule=SHARE, doc="Share of the hidden units dropped, never in the code."
    )
    input_dropout: float = parameter(
        default=0.0, rule=SHARE, doc="Share of the inputs dropped, for a denoising autoencoder."
    )

    def _auto_n_iter(self, n_rows: int) -> int:
        most = np.clip(300 / math.sqrt(self._fitted_sizes()[-1]), 60, 150)
        return self._epochs_for(6000, n_rows, 30, int(most))

    def _stack_state(self) -> dict[str, Any]:
        return super()._stack_state() | {"top_units": "gaussian"}

    def _output(self) -> tuple[Units, int]:
        return self._first_units(), self._n_visible

    def _hidden_layers(self) -> list[tuple[Units, int]]:
        *encoder, (_, n_codes) = super()._hidden_layers()
        return [*encoder, (UNITS["gaussian"], n_codes), *reversed(encoder)]

    def _dropouts(self) -> list[float]:
        dropouts = super()._dropouts()
        dropouts[len(self._fitted_sizes())] = 0.0
        return dropouts

    def _initial_parameters(self, run: Run) -> Parameters:
        parameters = self._with_random_layers(self._pretrained_parameters())
        for layer, rbm in enumerate(self.rbms_):
            own = rbm._parameters()
            scale = np.exp(own.log_scales[0]) if own.log_scales else 1.0
            parameters.weights[-1 - layer] = own.weights[0].T * scale
            parameters.biases[-1 - layer] = own.biases[0] * scale
        if (most_gain := self._most_gain(run)) > 1:
            self._stir_layers(parameters, run.rows, min((most_gain - 1) / 10, _LEAST_SPREAD))
            self._widen_code(parameters, run.rows, most_gain)
        return parameters

    def _stir_layers(self, parameters: Parameters, rows: Rows, least_spread: float) -> None:
        """Add noise to the weights of each layer whose field hardly varies over the rows.

        Pretraining passes on less with each layer, until a deep decoder sees next to nothing.
        Unlike a gain, noise also brings back the directions that were lost.
        """
        xp, weights, biases = rows.xp, parameters.weights, parameters.biases
        rng = np.random.default_rng([self._state["seed"], 1])
        outputs = rows.take(rows.some(256))[0]
        for layer, (units, _) in enumerate(self._hidden_layers()):
            noise = rng.standard_normal(weights[layer].shape, np.float32)
            field, stir = (xp.to_numpy(outputs @ xp.asarray(w)) for w in (weights[layer], noise))
            lacking = max(least_spread**2 - field.var(axis=0).mean(), 0)
            size = math.sqrt(lacking / max(stir.var(axis=0).mean(), least_spread**2))
            mean = field.mean(axis=0) + biases[layer]
            if units is UNITS["rectified"]:
                mean = mean.clip(min=0)  # below zero it has no slope
            field += size * stir
            weights[layer], biases[layer] = weights[layer] + size * noise, mean - field.mean(axis=0)
            units.activate(xp, outputs := xp.asarray(field + biases[layer]))

    def _widen_code(self, parameters: Parameters, rows: Rows, most_gain: float) -> None:
        """Stretch the code's narrow directions, which learning would never put to use.

        The decoder shrinks them again, so the reconstructions stay as they are.
        """
        xp, code = rows.xp, len(self._fitted_sizes()) - 1
        network = self._network(xp, parameters.map(xp.asarray))
        outputs = network.hidden_outputs(rows.take(rows.some(512))[0])
        codes = xp.to_numpy(outputs[code]).astype(float)
        mean = codes.mean(axis=0)
        _, lengths, axes = np.linalg.svd(codes - mean, full_matrices=False)
        gains = 1 / (lengths / math.sqrt(len(codes))).clip(1 / most_gain, 1)

        def stretch(vectors: np.ndarray, gains: np.ndarray) -> np.ndarray:
            return vectors + (vectors @ axes.T * (gains - 1)) @ axes

        weights, biases = parameters.weights, parameters.biases
        decoder = stretch(weights[code + 1].T, 1 / gains).T
        biases[code] = mean + stretch(biases[code] - mean, gains)
        biases[code + 1] = biases[code + 1] + mean @ (weights[code + 1] - decoder)
        weights[code], weights[code + 1] = stretch(weights[code], gains), decoder

    def _measure(self, parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        return self._measure_squared_error(parameters, probe, validation)

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Decode the output of `transform` into the units of the data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)
            With ``output_layer='all'``, the columns of the code are used.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        n_below, states = self._top_features(H)
        xp = get_backend(self.device, precision(states))
        network = self._network(xp)

        def decode(xp: Backend, rows: slice) -> Array:
            outputs = xp.asarray(states[rows])
            for layer in range(n_below, len(network.units)):
                outputs = network.output(layer, outputs)
            return outputs

        return self._map_outputs(xp, decode, len(states), self._widest())

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return minus the mean squared reconstruction error per row, in the units of `X`.

        Gaps do not count. A mixed table has no common units, so its errors are the scaled ones.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        score : float
        """
        xp, rows = self._inputs(X)
        network, scaling = self._network(xp), self._scaling()

        def total_error(block: slice) -> float:
            states = dense(scaling.apply(rows[block]))
            inputs = xp.asarray(states)
            inputs = self._complete(xp, inputs) if has_gaps(rows[block]) else inputs
            outputs = xp.to_numpy(network.last_output(inputs))
            if self._table():
                return float(np.nansum(np.square(outputs - states, dtype=float)))
            errors = scaling.undo(outputs, xp.dtype) - dense(rows[block])
            return float(np.nansum(np.square(errors, dtype=float)))

        blocks = xp.row_blocks(rows.shape[0], max(self._n_visible, *self._fitted_sizes()))
        return -sum(xp.map(total_error, blocks)) / rows.shape[0]
