"""Training a convolutional RBM."""

import math

import numpy as np

from .._core.learning.convolved import Convolved
from .._core.model.convolution import Convolution
from .._core.model.parameters import Parameters
from .._models.convolutional import ConvolutionalModel
from .._models.training import Training
from .epochs import Settings
from .machines import Sampling, anchors_of, has_low_contrast, train_density
from .run import Run

_FIRST_ACTIVITY = 0.02


def train_convolutional(
    convolution: Convolution,
    settings: Settings,
    sampling: Sampling,
    run: Run,
    earlier: ConvolutionalModel | None,
) -> ConvolutionalModel:
    """Train from random filters, or go on from an `earlier` model."""
    run = run.following(earlier.training if earlier else Training())
    anchors = anchors_of(run, earlier)
    activity = sampling.sparsity_target or _FIRST_ACTIVITY
    start = earlier.parameters if earlier else _random(convolution, run, anchors.means[0], activity)
    model = ConvolutionalModel(run.codec, [], start, anchors, run.seed, convolution=convolution)
    schedule = settings.schedule(run, convolution.n_filters, n_inputs=len(start.weights[0]))
    return train_density(model, Convolved, sampling, schedule, run, has_low_contrast(model))


def _random(convolution: Convolution, run: Run, means: np.ndarray, activity: float) -> Parameters:
    """Return small random filters, and biases that give the data's mean and a hidden `activity`."""
    n_channels, n_filters = convolution.n_channels, convolution.n_filters
    n_cells = math.prod(convolution.filter_shape)
    mean = means.reshape(-1, n_channels).mean(axis=0)
    deviation = (1 if run.codec.kind == "bernoulli" else 0.07) / math.sqrt(n_cells * n_channels)
    filters = np.random.default_rng(run.seed).normal(0, deviation, (n_cells, n_channels, n_filters))
    visible = run.codec.units.field_for(mean, len(means)) - activity * filters.sum(axis=(0, 2))
    hidden = convolution.units.field_for(np.array(activity), 1e6) - mean @ filters.sum(axis=0)
    biases = [np.resize(visible, len(means)), np.resize(hidden, convolution.n_hidden)]
    return Parameters([filters.reshape(-1, n_filters)], biases, convolution=convolution)
