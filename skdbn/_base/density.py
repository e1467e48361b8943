"""The scores and samples of generative estimators, and the checks of their arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.inference.partition import LogPartition
from .._data.codec import Codec
from .._data.dataset import dense, has_gaps
from .._data.frames import as_table, columns_of, has_objects, is_frame, named_cells, with_gaps_at
from .._data.rarity import read_for_scores
from .._data.table import refuse_unknown
from .._fitting.run import draw_seed
from .._models.density import Density, SampleRequest
from .._models.log_z import LogZRequest
from .._models.machine import MachineModel
from .estimator import Estimator, Seed
from .limits import check_room
from .machine import MachineEstimator
from .rules import AUTO, integer, options


def mean_score(scores: np.ndarray, sample_weight: Any) -> float:
    """Average the scores of rows in double precision."""
    return float(np.average(scores.astype(float), weights=sample_weight))


def log_z_request(
    n_hidden: int,
    method: str = "auto",
    n_chains: int | str = "auto",
    n_steps: int | str = "auto",
    max_steps: int | str = "auto",
    random_state: Seed = None,
) -> LogZRequest:
    """Check the arguments of `log_partition`."""
    options("auto", "exact", "ais").check("method", method)
    (integer(2) | AUTO).check("n_chains", n_chains)
    (integer(1) | AUTO).check("n_steps", n_steps)
    (integer(1) | AUTO).check("max_steps", max_steps)
    if not isinstance(n_chains, str):
        check_room("n_chains", n_chains, 4 * int(n_chains) * n_hidden)
    if not isinstance(n_steps, str):
        check_room("n_steps", n_steps, 16 * int(n_steps))
    seed = None if random_state is None else draw_seed(random_state)
    return LogZRequest(method, n_chains, n_steps, max_steps, seed)


def sample_request(
    estimator: Estimator,
    seed: int,
    n_samples: int | None,
    given: Any,
    init: Any,
    n_steps: int | str,
    n_temperatures: int | str = "auto",
    labels: np.ndarray | None = None,
    gap_marker: Any = None,
) -> SampleRequest:
    """Check the arguments of `sample`, and give each array a row for every sample."""
    (integer(1) | AUTO).check("n_steps", n_steps)
    (integer(1) | AUTO).check("n_temperatures", n_temperatures)
    codec = estimator.model_.codec
    rows = {"given": given, "init": init}
    arrays = {k: _some_rows(v, k, codec, gap_marker) for k, v in rows.items() if v is not None}
    if "init" in arrays and has_gaps(arrays["init"]):
        raise ValueError("init has missing values. To draw those, pass the rows as given.")
    if labels is not None:
        arrays["y"] = labels
    n_samples = max(map(len, arrays.values()), default=1) if n_samples is None else n_samples
    integer(1).check("n_samples", n_samples)
    check_room("n_samples", n_samples, 3 * int(n_samples) * codec.n_units)
    for name, array in arrays.items():
        if len(array) not in (1, n_samples):
            raise ValueError(f"{name} must have 1 or n_samples={n_samples} rows, got {len(array)}.")
        arrays[name] = np.broadcast_to(array, (n_samples, array.shape[1]))
    given, init, labels = map(arrays.get, ("given", "init", "y"))
    return SampleRequest(n_samples, seed, given, init, labels, n_steps, n_temperatures)


def _some_rows(rows: Any, name: str, codec: Codec, gap_marker: Any) -> np.ndarray:
    """Check rows that may also come as one vector, or as some columns by their names."""
    columns = codec.columns
    if (named := named_cells(rows)) is not None and (columns.frame or not is_frame(rows)):
        rows = _in_order(named, columns.names, name)
    rows = np.atleast_2d(dense(as_table(np.asarray(rows) if is_frame(rows) else rows)))
    rows = with_gaps_at(rows, gap_marker)
    if rows.shape[1] != columns.n_features:
        raise ValueError(f"{name} has {rows.shape[1]} columns, not {columns.n_features}.")
    if columns.table or has_objects(rows):
        parts = (part._replace(name=columns.names[part.name]) for part in columns_of(rows))
        rows = columns.numbers([*parts], codec.empty_columns, refuse_unknown)
    has_gaps(numbers := rows.astype(float))  # refuses infinity
    return numbers


def _in_order(cells: dict[Any, np.ndarray], names: Sequence, argument: str) -> np.ndarray:
    """Put named columns side by side, with gaps for those that are left out."""
    if unknown := [name for name in cells if name not in names]:
        raise ValueError(
            f"{argument} names the column {unknown[0]!r}, which the model does not have."
        )
    if len(lengths := {len(column) for column in cells.values()} - {1}) > 1:
        raise ValueError(f"The columns of {argument} have different lengths: {sorted(lengths)}.")
    rows = np.full((max(lengths, default=1), len(names)), None)
    for name, column in cells.items():
        rows[:, names.index(name)] = column
    return rows


class DensityEstimator[Model: MachineModel](MachineEstimator[Model]):
    """A machine over the inputs alone."""

    @property
    def _gap_marker(self) -> Any:
        """The value that stands for a missing cell, beside NaN."""
        return None

    def _density(self) -> Density:
        return Density(self.model_, self._annealing())

    def log_partition(
        self,
        *,
        method: str = "auto",
        n_chains: int | str = "auto",
        n_steps: int | str = "auto",
        max_steps: int | str = "auto",
        random_state: Seed = None,
    ) -> LogPartition:
        """Compute log Z. Without arguments, it returns the result that scores use.

        That result is kept until the model changes. Only a better one takes its place: one
        with ``method='exact'``, or with a larger `max_steps` and no other argument.

        Parameters
        ----------
        method : {'auto', 'exact', 'ais'}, default='auto'
            'exact' enumerates up to 25 binary units, and 'auto' up to 20: those of every
            second layer, or all in a :class:`BoltzmannMachine`.
            Otherwise annealed importance sampling runs from the base rates of the data
            and of its clusters to the model, and back from hidden states of training rows.
        n_chains : int or 'auto', default='auto'
            AIS runs in each direction: from 64 for large models to 1,000 for small ones.
        n_steps : int or 'auto', default='auto'
            Annealing steps. 'auto' triples them until the directions agree: within
            1 nat for 1,000 units or more, and down to 0.2 for smaller models.
        max_steps : int or 'auto', default='auto'
            Where the tripling gives up, with a warning if they are still over 1 nat apart.
            'auto' allows less work than training took, or a few seconds' worth.
        random_state : int, RandomState or None, default=None
            None gives the same result for the same model.

        Returns
        -------
        result : LogPartition
            With the attributes `value`, `stderr`, `reverse` and `n_steps`.
        """
        request = log_z_request(
            sum(self.model_.sizes) + 1, method, n_chains, n_steps, max_steps, random_state
        )
        return self._density().log_partition(request)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return each row's log-likelihood in nats, with log Z from `log_partition`.

        For a row with gaps, and in a deep Boltzmann machine, it is the mean-field lower
        bound on that of the known cells. An estimate of log Z by AIS tends to make it
        optimistic. For Bernoulli units, grey values get a lower bound on their log-density.
        Unknown categories, and values beyond what a unit can hold, score as rare.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
        """
        rows, losses = read_for_scores(self.model_.codec, X, self)
        return self._density().scores(rows) - losses

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of `score_samples`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        log_likelihood : float
        """
        return mean_score(self.score_samples(X), sample_weight)

    def sample(
        self,
        n_samples: int | None = None,
        *,
        given: Any = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        n_temperatures: int | str = "auto",
        random_state: Seed = None,
    ) -> Any:
        """Draw independent rows from the model, each from its own chain.

        With up to 12 binary units in the odd layers, as in a small RBM, the draws are exact.
        Otherwise the chains start at hidden states of training rows that suit `given`,
        and so in all modes.

        Parameters
        ----------
        n_samples : int, default=None
            Number of rows; by default that of `given` or `init`, or else 1.
        given : array-like, dict, Series or DataFrame, default=None
            Cells that stay fixed, for all samples or for each. Those that are NaN are drawn, and
            so are the columns that a dict, a Series or a DataFrame leaves out.
        init : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows at which the chains start instead.
        n_steps : int or 'auto', default='auto'
            Gibbs steps. 'auto' is 1,000, or 300 with tempering.
        n_temperatures : int or 'auto', default='auto'
            Above 1, parallel tempering lets the chains cross between modes. 'auto' is
            10 for up to 10,000 weights when there is no `init`, and otherwise 1.
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_samples, n_features)
            A DataFrame if the model was fitted on one.
        """
        seed = self._seed(random_state)
        request = sample_request(
            self, seed, n_samples, given, init, n_steps, n_temperatures, gap_marker=self._gap_marker
        )
        return self._density().sample(request)
