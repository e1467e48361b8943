"""A column of numbers as a choice among bins, and a histogram of its values within each."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

#: A value that so many cells hold is a point mass.
LEAST_TIES = 5
_LEAST_CELLS, _MOST_PIECES = 8, 200


@dataclass(frozen=True)
class Bins:
    """The line is cut into pieces at `edges`, and neighboring pieces make up a bin.

    A value's likelihood is its bin's probability, times its piece's share of the bin, over the
    piece's width. A point mass is a piece of its own, and counts as one wide.
    """

    edges: np.ndarray
    #: For each piece its training cells, its bin, and its value if it is a point mass, else NaN.
    counts: np.ndarray
    bin_of_piece: np.ndarray
    points: np.ndarray
    #: Whether all values are whole numbers. The edges then lie halfway between two.
    whole: bool

    @classmethod
    def of(cls, cells: np.ndarray, ordinal: bool) -> Self:
        """Cut at the quantiles of the known cells; if `ordinal`, give each value a bin."""
        values, ties = np.unique(cells.astype(float), return_counts=True)
        whole = bool((values % 1 == 0).all() and abs(values).max() < 2**52)
        is_point = ordinal | (ties >= LEAST_TIES) | (len(values) == 1)
        gaps = np.diff(values, prepend=-np.inf, append=np.inf)
        rounding = 1e-6 * abs(values) + 1e-9 * (np.ptp(values) or 1)
        reach = 0.5 if whole else np.minimum(rounding, np.minimum(gaps[1:], gaps[:-1]) / 4)
        below, above = values - reach * (whole | is_point), values + reach
        cuts = _cuts(values, ties, is_point)
        cuts = np.floor(cuts) + 0.5 if whole else cuts
        edges = np.unique([below[0], above[-1], *below[is_point], *above[is_point], *cuts])
        pieces, points = edges.searchsorted(values, "right") - 1, np.full(len(edges) - 1, np.nan)
        points[pieces[is_point]] = values[is_point]
        counts = np.bincount(pieces, ties, len(points))
        n_bins = math.inf if ordinal else n_bins_for(len(cells))
        return cls(edges, counts, _grouped(counts, n_bins), points, whole)

    def __len__(self) -> int:
        return int(self.bin_of_piece[-1]) + 1

    @property
    def _totals(self) -> np.ndarray:
        return np.bincount(self.bin_of_piece, self.counts)

    @property
    def means(self) -> np.ndarray:
        """The mean value in each bin."""
        centers = np.where(
            np.isnan(self.points), (self.edges[1:] + self.edges[:-1]) / 2, self.points
        )
        return np.bincount(
            self.bin_of_piece, self.counts / self._totals[self.bin_of_piece] * centers
        )

    def _pieces(self, values: np.ndarray) -> np.ndarray:
        return self.edges[1:-1].searchsorted(values, "right")

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Return each value's bin, which beyond the edges is the nearest; NaN stays NaN."""
        return np.where(np.isnan(values), np.nan, self.bin_of_piece[self._pieces(values)])

    def log_likelihoods(self, values: np.ndarray) -> np.ndarray:
        """Return each value's within its bin; 0 for NaN. An empty piece counts as half a cell."""
        widths = np.where(np.isnan(self.points), np.diff(self.edges), 1)
        shares = self.counts.clip(min=0.5) / self._totals[self.bin_of_piece]
        return np.where(np.isnan(values), 0, np.log(shares / widths)[self._pieces(values)])

    def draw(self, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a value within each of the given bins."""
        totals, codes = self._totals, codes.astype(int)
        ranks = totals.cumsum()[codes] - totals[codes] * (1 - rng.random(len(codes)))
        pieces = self.counts.cumsum().searchsorted(ranks, "right").clip(max=len(self.counts) - 1)
        values = rng.uniform(self.edges[pieces], self.edges[pieces + 1])
        values = np.floor(values + 0.5) if self.whole else values
        return np.where(np.isnan(self.points[pieces]), values, self.points[pieces])


def n_bins_for(n_cells: int) -> int:
    """Return as many bins as the cells can teach."""
    return int(np.clip(math.sqrt(n_cells) / 2.5, 4, 24))


def _cuts(values: np.ndarray, ties: np.ndarray, is_point: np.ndarray) -> np.ndarray:
    """Cut between values after every few cells; more often at the ends, which may be far apart."""
    ranks = ties.cumsum()
    step = max(_LEAST_CELLS, ranks[-1] // _MOST_PIECES)
    tail = 2 ** np.arange(1, math.ceil(math.log2(step)))
    wanted = np.concatenate([tail, np.arange(step, ranks[-1], step), ranks[-1] - tail])
    last = np.unique(ranks.searchsorted(wanted))
    last = last[last < len(values) - 1]
    last = last[~(is_point[last] | is_point[last + 1])]
    return (values[last] + values[last + 1]) / 2


def _grouped(counts: np.ndarray, n_bins: float) -> np.ndarray:
    """Group pieces into bins of about equal counts; a piece of half that much stays alone."""
    filled = np.flatnonzero(counts)
    shares = counts[filled] / counts.sum()
    quantiles = np.floor((shares.cumsum() - shares / 2) * min(n_bins, len(filled)))
    alone = shares >= 0.5 / n_bins
    begins = np.zeros(len(counts), int)
    begins[filled[1:]] = (np.diff(quantiles) > 0) | alone[1:] | alone[:-1]
    return begins.cumsum()
