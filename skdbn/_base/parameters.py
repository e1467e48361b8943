"""One idea has one name in every estimator: each name's rule and documentation."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._backend import is_device
from .._data.codec import MOST_CORRELATED
from .._data.mixed_scaling import COLUMN_TYPES
from .._data.table import MOST_CATEGORIES
from .rules import (
    AUTO,
    FLAG,
    FRACTION,
    INDEX,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    RANGE,
    SHARE,
    Rule,
    integer,
    options,
    several,
)


class Parameter(NamedTuple):
    """What a parameter may be, and what it means. The table of defaults adds what 'auto' is."""

    rule: Rule
    doc: str


def per_layer(rule: Rule) -> Rule:
    """Accept one value or 'auto' for all layers, or one for each."""
    return rule | AUTO | Rule("one of these per layer", several(rule | AUTO).accepts)


def _mapping(rule: Rule) -> Rule:
    return Rule(
        f"dict of {rule.words}",
        lambda value: isinstance(value, Mapping) and all(map(rule.accepts, value.values())),
    )


_TYPE = options(*COLUMN_TYPES)
STACKED_UNITS = options("bernoulli", "rectified")
GENERATIVE_PRETRAINING = """Epochs of pretraining for each layer; 0 starts from random weights.
    'auto' follows each RBM's own rule, up to 3,000 updates and ``5 * n_features`` epochs, which
    is kept within 40 to 200."""
#: The parameters that cannot change while training goes on.
ARCHITECTURE = (
    "n_components",
    "hidden_layer_sizes",
    "visible_units",
    "column_types",
    "hidden_units",
    "variance",
    "covariance",
    "input_range",
    "filter_size",
    "pool_size",
    "image_shape",
    "n_channels",
)

PARAMETERS = {
    "n_components": Parameter(integer(1), "Number of hidden units."),
    "hidden_layer_sizes": Parameter(
        several(integer(1)) | integer(1), "Units in each hidden layer, from the input up."
    ),
    "learning_rate": Parameter(NON_NEGATIVE | AUTO, "First step size."),
    "n_iter": Parameter(integer(0) | AUTO, "Epochs."),
    "batch_size": Parameter(
        integer(1) | AUTO, "Rows per update; in a first `partial_fit`, 32 unless it is given."
    ),
    "weight_decay": Parameter(
        NON_NEGATIVE | AUTO,
        "The weights shrink by ``learning_rate * weight_decay`` of their size per update.",
    ),
    "hidden_units": Parameter(
        options("bernoulli", "rectified", "gaussian"),
        "Binary hidden units; Gaussian ones truncated at zero; or Gaussian ones.",
    ),
    "visible_units": Parameter(
        options("auto", "bernoulli", "gaussian", "mixed"),
        """'auto' takes mixed units, as in :class:`MixedRBM`, for a table with text,
        categories or `column_types`. It takes Bernoulli units for two-valued columns; for words:
        50 columns or more, at their least or greatest value in 70 % of the cells; and for pixels:
        16 columns or more with over 10 levels, at an extreme in a quarter of the cells. It takes
        Gaussian units for the rest.""",
    ),
    "column_types": Parameter(
        _TYPE
        | Rule("a dict or sequence of those", (_mapping(_TYPE) | several(_TYPE | NONE)).accepts)
        | NONE,
        f"""Types of the columns of a mixed first layer: one for all, some by name or position, or
        one for each. Otherwise text and category columns are categorical, with at most
        {MOST_CATEGORIES:,} categories, and numbers are binary if they take two values and real if
        not. A count is binomial, with the largest count in training as its limit.""",
    ),
    "input_range": Parameter(
        RANGE | NONE,
        """The values that Bernoulli units take for 0 and 1; others are clipped to them. None
        gives each column its own range, but leaves alone data that fills [0, 1], and
        lets pixels share one.""",
    ),
    "variance": Parameter(
        options("learn") | POSITIVE,
        """Variance of each Gaussian unit given the hidden layer, as a share of its
        column's variance. 'learn' fits one for each column, no lower than 0.001.""",
    ),
    "covariance": Parameter(
        options("auto", "diagonal"),
        f"""'auto' models the correlations of up to {MOST_CORRELATED} real columns directly, and so
        starts from one Gaussian with a full covariance. It needs binary hidden units, learned
        variances and a first call of `fit`. Otherwise the columns are independent given the hidden
        layer, whose features then carry all their correlations.""",
    ),
    "sampler": Parameter(
        options("auto", "cd", "pcd", "pt"),
        """Where the model's samples come from. 'cd' (contrastive divergence) restarts its
        chains at each batch, 'pcd' keeps them, and 'pt' keeps them at 10 temperatures, at about
        five times the cost. 'auto' is 'pcd' with two additions for far-apart clusters: after
        every 16 Gibbs steps each chain is offered a jump, and at the end the modes are
        balanced.""",
    ),
    "n_gibbs_steps": Parameter(integer(1), "Gibbs steps per update."),
    "n_chains": Parameter(
        integer(1) | AUTO,
        "Number of persistent chains. 'auto' is the batch size, as it always is for 'cd'.",
    ),
    "n_mean_field_steps": Parameter(
        integer(1),
        "Passes over the hidden units that infer their means, in training and afterwards.",
    ),
    "sparsity_target": Parameter(
        FRACTION | NONE, "Mean activity towards which each hidden unit's bias is pulled."
    ),
    "center": Parameter(
        FLAG, "Take the gradient in units whose means are subtracted, which learns faster."
    ),
    "average": Parameter(
        FLAG, "Keep a running average of the weights, over about the last tenth of training."
    ),
    "objective": Parameter(
        options("discriminative", "generative", "hybrid"),
        """Maximize log p(y | x), whose gradient is exact; log p(x, y), by sampling; or
        the first plus `generative_weight` times the second.""",
    ),
    "generative_weight": Parameter(NON_NEGATIVE, "Weight of log p(x, y) in the hybrid objective."),
    "unlabeled_weight": Parameter(
        NON_NEGATIVE,
        """Weight of log p(x) on unlabeled rows. In `fit` these fill at most half of a
        batch, however many there are.""",
    ),
    "dropout": Parameter(SHARE, "Share of the hidden units dropped in fine-tuning."),
    "input_dropout": Parameter(
        SHARE | AUTO,
        """Share of the inputs dropped in fine-tuning. 'auto' is 0.2 for over 200 Bernoulli
        inputs, which tend to repeat each other, and otherwise 0.""",
    ),
    "pretrain_n_iter": Parameter(
        per_layer(integer(0)),
        """Epochs of pretraining for each layer; 0 starts from random weights. 'auto' follows
        each RBM's own rule, up to 40 epochs or 3,000 updates. :class:`DBNClassifier` and
        :class:`DBNRegressor` stop at 10 epochs unless the inputs are Bernoulli units, and at 1,200
        updates unless `unlabeled` is set.""",
    ),
    "pretrain_learning_rate": Parameter(
        per_layer(NON_NEGATIVE), "The `learning_rate` of :class:`DBNTransformer`."
    ),
    "pretrainer": Parameter(
        Rule("estimator, frozen or not", lambda value: hasattr(value, "get_params")) | NONE,
        """A :class:`DBNTransformer` that carries the other settings of pretraining; or, under
        backpropagation without a DBM, a :class:`StackedAutoencoder`. ``pretrainer__sampler``
        and the like can be set even when it is None. A setting that this estimator has too must
        not conflict. Inside a ``FrozenEstimator`` it is used as fitted, and supplies the
        architecture and the scaling. A first `partial_fit` pretrains on its chunk.""",
    ),
    "memory": Parameter(
        Rule(
            "path, joblib.Memory", lambda v: isinstance(v, str | os.PathLike) or hasattr(v, "cache")
        )
        | NONE,
        "Caches pretraining, so that a grid over fine-tuning pretrains once per fold.",
    ),
    "output_layer": Parameter(
        INDEX | options("all"),
        "The index of the hidden layer that `transform` returns, or all side by side.",
    ),
    "class_weight": Parameter(
        _mapping(NON_NEGATIVE) | options("balanced") | NONE,
        """A factor on each class's sample weights. 'balanced' gives every class the same
        total, and cannot serve `partial_fit`.""",
    ),
    "unlabeled": Parameter(
        Rule("scalar", np.isscalar) | NONE,
        """The target that marks rows without one, such as -1 or NaN. The model learns
        their inputs; `score` and validation skip them. To cross-validate, use
        :class:`SemiSupervisedKFold`.""",
    ),
    "learning_rate_schedule": Parameter(
        options("linear", "constant"),
        """With 'linear' the rate falls to zero over `fit`. `partial_fit` has no end in
        sight, so there it falls as ``1 / sqrt(1 + batches_seen / 1000)``.""",
    ),
    "early_stopping": Parameter(
        FLAG,
        """Stop `fit` when ``history_["validation_loss"]`` stops falling, and keep the
        best epoch. `partial_fit` ignores it.""",
    ),
    "validation_fraction": Parameter(
        FRACTION, "Share of the rows that early stopping sets aside when there is no `X_val`."
    ),
    "n_iter_no_change": Parameter(integer(1), "Epochs without a new best before stopping early."),
    "warm_start": Parameter(
        FLAG, "Let `fit` go on from the fitted model, with a new schedule of `n_iter` epochs."
    ),
    "device": Parameter(
        Rule("{'cpu', 'cuda', 'cuda:N', 'torch:cpu'}", is_device),
        """Where to compute. All but 'cpu' need PyTorch. Input, output and fitted
        attributes are on the host in any case.""",
    ),
    "verbose": Parameter(integer(0) | FLAG, "Print a line per epoch."),
    "random_state": Parameter(
        integer(0) | Rule("RandomState", lambda v: isinstance(v, np.random.RandomState)) | NONE,
        "An int fixes the result on one machine and device.",
    ),
}
