"""A stack of RBMs, trained one layer at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._base.declaration import estimator, parameter
from .._base.density import log_z_request, mean_score, sample_request
from .._base.estimator import FitCall, Seed
from .._base.parameters import STACKED_UNITS, per_layer
from .._base.rules import AUTO, NON_NEGATIVE, integer, options
from .._core.inference.partition import LogPartition
from .._data.codec import Visible
from .._data.rarity import read_for_scores
from .._fitting import defaults
from .._fitting.epochs import Settings
from .._fitting.machines import Sampling
from .._fitting.run import Run, gather, held_out_share
from .._fitting.stacks import train_up_down
from .._models.machine import (
    Layer,
)
from .._models.stack import StackModel, density_of
from .._models.training import Training
from ._stack import Stack, layers_for, train_layers


def _is_one_model(dbn: DBNTransformer) -> bool:
    model = getattr(dbn, "model_", None)
    if (model.top.upper_units[0] if model else dbn.hidden_units) != "bernoulli":
        raise AttributeError("Only a stack of Bernoulli hidden_units is one generative model.")
    return True


@estimator
class DBNTransformer(Stack):
    """Deep belief net: a stack of RBMs, each trained on the features of the one below.

    With Bernoulli hidden units it is also one generative model: the top RBM, and directed
    layers from there down to the data.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    rbms_ : list of BernoulliRBM, GaussianRBM or MixedRBM
        The layers. The first takes the user's rows; each other one takes the output of
        the one before.
    recognition_rbms_, generative_rbms_ : list of estimators
        The layers for passes up and down: `rbms_`, unless up-down has tuned them.
    visible_units_ : str
    history_ : dict of lists
        The histories of the RBMs, under names such as 'layer0_reconstruction_error',
        and that of up-down under 'up_down_reconstruction_error'.
    learning_rate_, batch_size_, weight_decay_ : list
        The values in use in each layer, with 'auto' resolved.
    n_iter_ : int
        The most greedy epochs that any layer has had.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Only after a fit on columns whose names are strings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import DBNTransformer
    >>> dbn = DBNTransformer((64, 16), n_iter=5, random_state=0)
    >>> dbn.fit_transform(load_digits().data).shape
    (1797, 16)
    """

    hidden_layer_sizes: int | Sequence[int] = (256, 256)
    _: KW_ONLY
    learning_rate: float | str | Sequence = parameter(
        default="auto",
        rule=per_layer(NON_NEGATIVE),
        doc="""First step size: of SGD for a BernoulliRBM, of Adam for the others. 'auto' follows
        each RBM's own rule, here and in the next three parameters.""",
    )
    n_iter: int | str | Sequence = parameter(
        default="auto",
        rule=per_layer(integer(0)),
        doc="""Epochs for each layer. Above the first, 'auto' gives small data 130, not 200.""",
    )
    batch_size: int | str | Sequence = parameter(
        default="auto", rule=per_layer(integer(1)), doc="""Rows per update."""
    )
    weight_decay: float | str | Sequence = parameter(
        default="auto",
        rule=per_layer(NON_NEGATIVE),
        doc="""The weights shrink by ``learning_rate * weight_decay`` per update.""",
    )
    output_layer: int | str = -1
    hidden_units: str = parameter(
        default="bernoulli",
        rule=STACKED_UNITS,
        doc="""Binary hidden units, or Gaussian ones truncated at zero. An RBM on top of
        rectified units is a GaussianRBM, whose `variance` is 1 and whose
        `sampler` is 'cd' unless others are given.""",
    )
    propagate: str = parameter(
        default="mean",
        rule=options("mean", "sample"),
        doc="Train each layer on the means of the one below, or on fresh samples of it.",
    )
    up_down_n_iter: int = parameter(
        default=0,
        rule=integer(0),
        doc="""Epochs of up-down (contrastive wake-sleep) at the end of `fit`. It unties the
        weights, so from then on `warm_start` and `partial_fit` go on with up-down alone.""",
    )
    up_down_learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc=f"First step size in up-down. {defaults.UP_DOWN.learning_rate.words}",
    )
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
    input_range: Sequence[float] | None = None
    variance: float | str = "learn"
    sampler: str = "auto"
    n_gibbs_steps: int = 1
    n_chains: int | str = "auto"
    sparsity_target: float | None = None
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

    _has_phases = True

    def _fit(self, call: FitCall[StackModel]) -> StackModel:
        n_layers, stack = np.size(self.hidden_layer_sizes), call.earlier
        if self.up_down_n_iter and (n_layers < 2 or self.hidden_units != "bernoulli"):
            raise ValueError("up_down_n_iter needs two or more layers of Bernoulli hidden_units.")
        data = self._data(call, gather(Visible, self))
        run = data.run(held_out_share(self))
        if stack is None or stack.up_down is None:
            stack = self._train_greedily(run, stack.rbms if stack else [])
            if run.online or not self.up_down_n_iter or run.progress.report.interrupted:
                return stack
        return train_up_down(stack, up_down_settings(self), gather(Sampling, self), None, run)

    def _train_greedily(self, run: Run, earlier: list[Layer]) -> StackModel:
        rbms = layers_for(self, run)
        budgets = [defaults.UNLIMITED, *[defaults.upper_layer(run.rows.n_rows)] * (len(rbms) - 1)]
        tied = partial(StackModel.tied, run.codec, run.seed)
        run = replace(run, progress=run.progress.of_part(tied))
        rbms = train_layers(
            rbms, run, earlier, budgets, self.propagate == "sample", "learning_rate"
        )
        interrupted = run.progress.report.interrupted  # then the upper layers are still random
        return tied([rbm for rbm in rbms if rbm.n_iter_] if interrupted else rbms)

    def _store(self, model: StackModel) -> StackModel:
        trainings = [rbm.model_.training for rbm in model.rbms]
        self.learning_rate_ = [training.learning_rate for training in trainings]
        self.batch_size_ = [training.batch_size for training in trainings]
        self.weight_decay_ = [training.weight_decay for training in trainings]
        self.n_iter_ = max(training.n_epochs for training in trainings)
        phases = {f"layer{n}": training for n, training in enumerate(trainings)}
        self.history_ = {
            f"{phase}_{name}": values
            for phase, training in (phases | {"up_down": model.up_down or Training()}).items()
            for name, values in training.history.items()
        }
        return super()._store(model)

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Pass means down from the output of `transform` to the units of the data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)
            With ``output_layer='all'``, the columns of the top layer are used.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        states, height = self._top_features(H)
        return self.model_.reconstruct(states, self.device, height)

    @available_if(_is_one_model)
    def log_partition(self, **settings: Any) -> LogPartition:
        """Compute log Z, which is the top RBM's; see :meth:`BernoulliRBM.log_partition`."""
        return density_of(self.model_, self._annealing()).log_partition(
            log_z_request(sum(self.model_.sizes), **settings)
        )

    @available_if(_is_one_model)
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return each row's variational lower bound on its log-likelihood, in nats.

        It is a mean over 16 stratified draws of the hidden layers, or up to 256 in small
        nets, with the same random numbers for every row. Gaps are summed out. An estimate
        of log Z by AIS tends to make it optimistic.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        bound : ndarray of shape (n_samples,)
        """
        rows, losses = read_for_scores(self.model_.codec, X, self)
        return density_of(self.model_, self._annealing()).scores(rows) - losses

    @available_if(_is_one_model)
    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean of `score_samples`; `y` is ignored."""
        return mean_score(self.score_samples(X), sample_weight)

    @available_if(_is_one_model)
    def sample(
        self,
        n_samples: int | None = None,
        *,
        given: Any = None,
        init: ArrayLike | None = None,
        n_steps: int | str = "auto",
        random_state: Seed = None,
    ) -> Any:
        """Draw rows: from the top RBM, then down the directed layers.

        Parameters
        ----------
        n_samples : int, default=None
            Number of rows; by default that of `given` or `init`, or else 1.
        given : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Cells that stay fixed, with NaN in the cells to draw. Those are drawn by
            a Metropolis sampler that takes its proposals from the recognition weights.
        init : array-like of shape (n_samples, n_features) or (n_features,), default=None
            Rows at which the chains start.
        n_steps : int or 'auto', default='auto'
            Gibbs steps, as in :meth:`BernoulliRBM.sample`; with `given`, Metropolis steps,
            of which 'auto' takes 500.
        random_state : int, RandomState or None, default=None
            None takes the next numbers of the model's own stream.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_samples, n_features)
        """
        request = sample_request(self, self._seed(random_state), n_samples, given, init, n_steps)
        return density_of(self.model_, self._annealing()).sample(request)


def up_down_settings(dbn: DBNTransformer) -> Settings:
    """Return the settings of a stack's up-down, which has a rate and epochs of its own."""
    return gather(
        Settings,
        dbn,
        defaults=defaults.UP_DOWN,
        learning_rate=dbn.up_down_learning_rate,
        n_iter=dbn.up_down_n_iter,
        batch_size="auto",
        weight_decay="auto",
        phase="up-down",
        rate_name="up_down_learning_rate",
    )
