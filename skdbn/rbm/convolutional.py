"""The RBM for images and signals."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._base.declaration import estimator, parameter
from .._base.estimator import FitCall, Seed
from .._base.lazy import lazy_for_dask
from .._base.limits import check_room
from .._base.rules import AUTO, NONE, integer, options, several
from .._core.model.convolution import Convolution
from .._core.model.parameters import Parameters
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.convolutional import train_convolutional
from .._fitting.epochs import Settings
from .._fitting.machines import Sampling
from .._fitting.run import gather, held_out_share
from .._models.convolutional import ConvolutionalModel
from ._methods import RBM

_SIZES = integer(1) | several(integer(1))


@estimator
class ConvolutionalRBM(RBM[ConvolutionalModel]):
    """RBM whose filters all places of an image share, with probabilistic max-pooling.

    Rows are flat images with the channel last, and so is the output of `transform`. So in a
    ``Pipeline``, a second one with ``n_channels`` set to the first's ``n_components`` makes a
    convolutional deep belief net (Lee, Grosse, Ranganath and Ng 2009).

    A hidden unit's field is its filter's bias plus the filter's product with the pixels under it.
    In each block of `pool_size` places, at most one unit of a filter is on. The hidden states of
    `sample_hidden`, `sample_visible` and `energy` go by block, place in the block, and filter.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, filter height * width * n_channels)
        The filters, flat and with the channel last, for the output of `encode`.
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_channels,)
    output_shape_ : tuple of int
        The pooled blocks down and across, or along a signal: the `image_shape` of the next
        layer. Places at the far edges that fill no block are left out.
    visible_units_ : str
    history_ : dict of lists
        As for :class:`BernoulliRBM`.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import ConvolutionalRBM
    >>> rbm = ConvolutionalRBM(10, filter_size=3, n_iter=2, random_state=0)
    >>> rbm.fit_transform(load_digits().data).shape, rbm.output_shape_
    ((1797, 90), (3, 3))
    """

    n_components: int = parameter(default=32, doc="Number of filters.")
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    filter_size: int | Sequence[int] | str = parameter(
        default="auto",
        rule=_SIZES | AUTO,
        doc="""The side of a filter, or its height and width. 'auto' is a quarter of the image's
        side, kept within 3 to 7.""",
    )
    pool_size: int | Sequence[int] | str = parameter(
        default="auto",
        rule=_SIZES | AUTO,
        doc="The side of a pooled block, or its height and width. 'auto' is 2 where that fits.",
    )
    image_shape: int | Sequence[int] | None = parameter(
        default=None,
        rule=_SIZES | NONE,
        doc="Height and width, without the channels; one number for a signal. None is a square.",
    )
    n_channels: int = parameter(default=1, rule=integer(1), doc="Values for each pixel.")
    sparsity_target: float | None = parameter(
        default=None,
        doc="""Mean activity of a hidden unit, towards which its bias is pulled. About 0.02 gives
        better features for strokes.""",
    )
    visible_units: str = parameter(
        default="auto",
        rule=options("auto", "bernoulli", "gaussian"),
        doc="""'auto' takes Bernoulli units for two-valued pixels and for those that mostly lie
        near the darkest, as strokes and pooled features do; and otherwise Gaussian ones, with
        a tenth of their channel's variance. All pixels of a channel share one scaling.""",
    )
    input_range: Sequence[float] | None = None
    sampler: str = "cd"
    n_gibbs_steps: int = 1
    n_chains: int | str = "auto"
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

    _defaults = defaults.CONVOLUTIONAL

    def _fit(self, call: FitCall[ConvolutionalModel]) -> ConvolutionalModel:
        data = self._data(call, gather(Visible, self))
        convolution = _convolution(self, data.codec.n_units)
        settings = gather(Settings, self, defaults=self._defaults)
        run = data.run(held_out_share(self))
        return train_convolutional(convolution, settings, gather(Sampling, self), run, call.earlier)

    def _store_weights(self, parameters: Parameters) -> None:
        shapes = parameters.convolution
        assert shapes
        self.components_ = parameters.weights[0].T
        self.intercept_visible_ = parameters.biases[0][: shapes.n_channels]
        self.intercept_hidden_ = parameters.biases[1][: shapes.n_filters]
        self.output_shape_ = shapes.pooled_shape[-_n_axes(self) :]

    def _weights(self) -> Parameters:
        shapes = self._model.convolution
        visible = np.resize(self.intercept_visible_, self.n_features_in_)
        hidden = np.resize(self.intercept_hidden_, shapes.n_hidden)
        return Parameters([self.components_.T], [visible, hidden], convolution=shapes)

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.output_shape_) * len(self.components_)

    @lazy_for_dask
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return for each block and filter the probability that one of its units is on.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_features_out)
        """
        return self.model_.pooled(self._read(X), self.device)

    def inverse_transform(self, H: ArrayLike) -> np.ndarray:
        """Return the pixels' means, with each pooled value spread evenly over its block.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        model, pooled = self.model_, check_array(H, input_name="H")
        if pooled.shape[1] != self._n_features_out:
            raise ValueError(f"H has {pooled.shape[1]} columns, not {self._n_features_out}.")
        return model.unpooled(pooled, self.device)


def _n_axes(rbm: ConvolutionalRBM) -> int:
    return 2 if rbm.image_shape is None else np.size(rbm.image_shape)


def _convolution(rbm: ConvolutionalRBM, n_features: int) -> Convolution:
    """Check the shapes against each other and against the rows. A signal is one pixel high."""
    n_axes, n_channels, shape = _n_axes(rbm), rbm.n_channels, rbm.image_shape
    image = np.full(2, math.isqrt(n_features // n_channels)) if shape is None else np.ravel(shape)
    if n_axes > 2 or image.prod() * n_channels != n_features:
        wanted = "a square image" if shape is None else f"image_shape={shape}"
        raise ValueError(
            f"X has {n_features} feature(s), which do not fit {wanted} with "
            f"n_channels={n_channels}. Set image_shape to a height and a width, or to the length "
            "of a signal."
        )

    def sides(name: str, automatic: np.ndarray, room: np.ndarray) -> np.ndarray:
        if isinstance(given := getattr(rbm, name), str):
            return np.minimum(automatic, room)
        if np.size(given) not in (1, n_axes) or (np.ravel(given) > room).any():
            raise ValueError(f"{name}={given} does not fit the {room.tolist()} places that it has.")
        return np.resize(given, n_axes)

    filters = sides("filter_size", (image // 4).clip(3, 7), image)
    pools = sides("pool_size", np.full(n_axes, 2), image - filters + 1)
    pairs: Any = [(1, *each.tolist())[-2:] for each in (image, filters, pools)]
    convolution = Convolution(pairs[0], n_channels, pairs[1], pairs[2], rbm.n_components)
    check_room("n_components", rbm.n_components, 512 * convolution.n_hidden)
    return convolution
