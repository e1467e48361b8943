"""The map between the user's units and those of Bernoulli or Gaussian units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from .dataset import dense, precision
from .profile import Profile
from .statistics import Statistics

LEAST_PIXELS = 16
#: A Gaussian pixel's variance given the hidden layer, as a share of its channel's.
_PIXEL_NOISE = 0.1
_LARGEST_Z_SCORE = 30


@dataclass(frozen=True)
class Scaling:
    """A model sees ``(x - shift) / scale``, clipped to [0, 1] if `clip` is set.

    A scale of zero marks a constant or empty column, which the model sees as zero.
    """

    shift: np.ndarray
    scale: np.ndarray
    clip: bool = False
    #: For Bernoulli units, what each column's score loses on the way to the user's units.
    range_jacobians: np.ndarray | None = None

    @classmethod
    def identity(cls) -> Self:
        """Leave the data alone."""
        return cls(np.zeros(1), np.ones(1))

    @classmethod
    def to_unit_range(cls, profile: Profile, input_range: Sequence[float] | None) -> Self:
        """Bring data into [0, 1], for Bernoulli units."""
        low, high = np.array(input_range, float)[:, None] if input_range else _ranges(profile)
        if len(set(low)) == len(set(high)) == 1:
            low, high = low[:1], high[:1]
        # Grey values have a density. Two values have probabilities, and pay only for a range
        # that brings them closer together than 0 and 1. Among grey columns, such a one is grey
        # too: a pixel at the edge, or a rare word.
        spans, scale = profile.statistics.high - profile.statistics.low, high - low
        crowding = (scale / np.where(spans > 0, spans, np.inf)).clip(min=1)
        graded = profile.n_levels > 2
        ratios = np.where(graded | (graded.any() & (crowding > 1)), scale, crowding)
        is_identity = input_range is None and len(low) == 1 and low == 0 and high == 1
        return cls(low, scale, not is_identity, np.log(np.where(ratios > 0, ratios, 1)))

    @classmethod
    def to_standard(cls, statistics: Statistics) -> Self:
        """Standardize each column, for Gaussian units."""
        spans = statistics.high - statistics.low
        scale = np.maximum(np.sqrt(statistics.variance), spans / _LARGEST_Z_SCORE)
        return cls(
            np.where(spans == 0, statistics.low, statistics.mean), np.where(spans > 0, scale, 0)
        )

    @property
    def divisors(self) -> np.ndarray:
        """The scale, with infinity for the columns that the model sees as zero."""
        return np.where(self.scale > 0, self.scale, np.inf)

    @property
    def keeps_zeros(self) -> bool:
        """Whether a sparse matrix stays sparse."""
        return not self.shift.any()

    @property
    def is_identity(self) -> bool:
        """Whether the states are the user's values."""
        return not self.clip and len(self.scale) == 1 and self.scale[0] == 1 and self.shift[0] == 0

    @property
    def log_jacobians(self) -> np.ndarray:
        """What each unit's log-density loses on the way to the user's units."""
        if self.range_jacobians is not None:
            return self.range_jacobians
        return np.zeros(1) if self.clip else np.log(np.where(self.scale > 0, self.scale, 1))

    def apply(self, X: Any, out: np.ndarray | None = None) -> Any:
        """Scale a block of rows, in their own precision. The result may be `X` or `out`."""
        if self.is_identity:
            return X
        dtype = precision(X)
        scale = self.divisors.astype(dtype)
        if not self.keeps_zeros:
            rounded = self.shift.astype(dtype)  # twice as fast, where it is near enough
            shift = rounded if (abs(rounded - self.shift) <= 1e-6 * scale).all() else self.shift
            out = np.empty(X.shape, dtype) if out is None else out
            values = scaled = np.subtract(dense(X), shift, out=out)
            values /= scale
        elif issparse(X):
            values = X.data / np.broadcast_to(scale, X.shape[1])[X.indices]
            scaled = csr_array((values, X.indices, X.indptr), X.shape)
        else:
            values = scaled = np.divide(X, scale, out=out)
        if self.clip:
            values.clip(0, 1, out=values)
        return scaled

    def undo(self, states: np.ndarray, dtype: np.dtype, drawn: bool = False) -> np.ndarray:
        """Return rows in the user's units, whether `drawn` or means. `states` is spent."""
        rows = states.astype(dtype, copy=False)
        if not self.is_identity:
            rows *= self.scale.astype(dtype)
            rows += self.shift.astype(dtype)
        return rows


def _ranges(profile: Profile) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's own range, or a shared one where that does not erase the column."""
    whole, statistics, graded = profile.whole, profile.statistics, profile.n_levels > 2
    low, high = np.nan_to_num(statistics.low), np.nan_to_num(statistics.high)
    start, stop = 0.0, 1.0
    if graded.any() and np.median(high[graded] - low[graded]) > 0:
        ends = (
            np.quantile(low[graded], 0.25, method="lower"),
            np.quantile(high[graded], 0.9, method="higher"),
        )
        start, stop = (start, stop) if ends[0] >= 0 and 0.5 <= ends[1] <= 1 else ends
    inside = ~((whole.low < start) | (whole.high > stop))
    low, high = (
        np.where(inside, np.nan_to_num(raw), own)
        for raw, own in [(whole.low, low), (whole.high, high)]
    )
    inside, spans = (low >= start) & (high <= stop), high - low
    share = spans / (stop - start)
    fills = inside & (share >= 1 / 2)
    if (fills & graded).sum() >= max(LEAST_PIXELS, graded.sum() / 2):  # pixels
        rare = np.maximum(0.05, 3 / np.maximum(whole.weight, 1))
        at_rest = (
            np.minimum(abs(statistics.mean - start), abs(stop - statistics.mean)) <= rare * spans
        )
        shared = inside & ((share >= 1 / 4) | (at_rest & (share >= 1 / 256)) | (spans == 0))
    else:
        start, stop, ends_are_bits = 0.0, 1.0, np.isin(low, (0, 1)) & np.isin(high, (0, 1))
        shared = ((low.min() >= 0 and high.max() <= 1) & (spans >= 1 / 2)) | ends_are_bits
    if 2 * (low == 0).sum() > len(low):  # then zeros can stay zeros, and sparse rows sparse
        low = np.where((low > 0) & (low <= spans), 0, low)
    return np.where(shared, start, low), np.where(shared, stop, high)


def with_new_columns(scaling: Any, unit_columns: np.ndarray, chunk: Statistics, real: int) -> Any:
    """Return a scaling in which the columns that a `chunk` is the first to vary have a scale.

    The others keep theirs, which the weights are made for. The first `real` units are Gaussian.
    """
    shift, scale = (np.broadcast_to(x, len(unit_columns)) for x in (scaling.shift, scaling.scale))
    low, high, mean = (x[unit_columns] for x in (chunk.low, chunk.high, chunk.mean))
    reach = np.fmax(abs(high - shift), abs(low - shift))
    if not (new := (scale == 0) & (reach > 0)).any():
        return scaling
    deviation = np.sqrt(chunk.variance[unit_columns] + (mean - shift) ** 2)
    is_real = np.arange(len(scale)) < real
    start = np.where(new & ~is_real, np.fmin(shift, low), shift)
    width = np.where(
        is_real, np.maximum(deviation, reach / _LARGEST_Z_SCORE), np.fmax(shift, high) - start
    )
    return replace(scaling, shift=start, scale=np.where(new, width, scale))


def scaling_of_images(
    profile: Profile, kind: str, n_channels: int, input_range: Sequence[float] | None
) -> Scaling:
    """Scale each channel as a whole; or, for Bernoulli units, give all pixels one range."""
    pixels = profile.statistics
    if kind == "bernoulli":
        low, high = np.nan_to_num(pixels.low).min(), np.nan_to_num(pixels.high).max()
        is_unit = low == high or (low >= 0 and 0.5 <= high <= 1)
        return Scaling.to_unit_range(profile, input_range or ((0, 1) if is_unit else (low, high)))
    channels = np.arange(len(pixels.mean)) % n_channels
    counts = np.bincount(channels)[channels]
    mean = np.bincount(channels, pixels.mean)[channels] / counts
    variance = np.bincount(channels, pixels.variance + (pixels.mean - mean) ** 2)[channels] / counts
    return Scaling(mean, np.where(variance > 0, np.sqrt(_PIXEL_NOISE * variance), 1))
