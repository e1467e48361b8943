"""The table of defaults: what each 'auto' means, as a rule and in the docstrings' words."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.learning.optimizers import SGD, Adam
from .._data.codec import Codec


class Budget(NamedTuple):
    """The most that 'auto' spends on a model that is part of another."""

    updates: float = math.inf
    epochs: float = math.inf


UNLIMITED = Budget()


@dataclass
class Job:
    """What the rules go by."""

    codec: Codec
    n_rows: int
    n_inputs: int
    #: The size of the hidden layer; in a deep model, of the last one.
    n_hidden: int
    hidden_units: str = "bernoulli"
    #: The inputs' means, for a machine.
    means: np.ndarray | None = None
    #: Whether a classification RBM has the generative objective alone.
    generative: bool = False
    #: As the user gave it.
    n_iter: int | str = "auto"
    batch_size: int = 0
    budget: Budget = UNLIMITED

    def epochs_for(self, n_updates: float, least: int, most: float) -> int:
        """Return the number of epochs that comes nearest to a number of updates."""
        n_epochs = round(min(n_updates, self.budget.updates) * self.batch_size / self.n_rows)
        least = least if self.budget.updates == math.inf else 1
        return int(min(max(n_epochs, least), most, self.budget.epochs))


class Auto(NamedTuple):
    """The rule for one parameter."""

    words: str
    value: Callable[[Job], float]


class Defaults(NamedTuple):
    """The rules for one kind of training."""

    learning_rate: Auto
    batch_size: Auto
    n_iter: Auto
    weight_decay: Auto = Auto("'auto' is 0.", lambda job: 0.0)
    optimizer: Callable[[Job], type[SGD]] = lambda job: Adam


def _batches(n_batches: int, most: int) -> Auto:
    return Auto(
        f"'auto' is ``n_samples / {n_batches}``, kept within 32 to {most}.",
        lambda job: min(max(job.n_rows // n_batches, 32), most),
    )


def _updates(n_updates: int, least: int, most: int) -> Auto:
    return Auto(
        f"'auto' makes {n_updates:,} updates, in {least} to {most} epochs.",
        lambda job: job.epochs_for(n_updates, least, most),
    )


def _searched(n_updates: int, least: int, most: int) -> Auto:
    words = f"""'auto' finds them, and how hard to hold the inputs back, on rows that it holds
    out for a while. Their limit is {n_updates:,} updates, within {least} to {most} epochs."""
    return _updates(n_updates, least, most)._replace(words=words)


def _over_rows(numerator: float, most: float) -> Auto:
    return Auto(
        f"'auto' is ``{numerator} / n_samples``, at most {most}.",
        lambda job: min(numerator / job.n_rows, most),
    )


def _rbm_batch_size(job: Job) -> float:
    size = _batches(20, 100).value(job)
    if isinstance(job.n_iter, str):
        return size
    return min(max(job.n_rows * job.n_iter // 6000, 10), size)  # few epochs need small batches


def _rbm_epochs(job: Job, n_updates: float = math.inf) -> int:
    return job.epochs_for(min(n_updates, 7000), 3, min(max(job.n_rows, 200), 300))


def _rows_per_variance(job: Job) -> float:
    mean = np.asarray(job.means).clip(0, 1)
    return job.n_rows / max(mean @ (1 - mean), 0.01)


def _step_growth(job: Job) -> float:
    """Return how much longer the steps are on many rows, where time limits training."""
    return min(max(job.n_rows / 20_000, 1), 1.5)


def _bernoulli_epochs(job: Job) -> int:
    before_overfitting = 20 * _rows_per_variance(job) / _bernoulli_rate(job)
    return _rbm_epochs(job, min(before_overfitting, 7000 / _step_growth(job)))


def _bernoulli_rate(job: Job) -> float:
    rate = 0.2 * _step_growth(job) * math.sqrt(min(job.batch_size, 100) / 100)
    return rate / {"bernoulli": 1, "rectified": 4, "gaussian": 20}[job.hidden_units]


def _limited_weights_rate(job: Job) -> float:
    """Return a rate at which Adam cannot carry weights far past their limit in one stride."""
    return min(0.01, 0.2 / math.sqrt(job.n_inputs * job.n_hidden))


def _gaussian_rate(job: Job) -> float:
    if job.hidden_units != "bernoulli":
        return _limited_weights_rate(job)
    if job.codec.bins:
        return min(0.02, 0.2 / math.sqrt(job.n_inputs))
    return min(0.02, 0.1 / math.sqrt(job.n_inputs), 0.25 / math.sqrt(job.n_rows))


def _imputer_rate(job: Job) -> float:
    if job.codec.n_real or job.hidden_units != "bernoulli":
        return _gaussian_rate(job)
    return min(0.03, 0.3 / math.sqrt(job.n_inputs))


def _label_rbm_rate(job: Job) -> float:
    if job.codec.n_real and job.hidden_units != "bernoulli":
        return _limited_weights_rate(job)
    if job.generative:
        return min(
            0.003 if job.codec.n_real else 0.02, 1.5 / math.sqrt(job.n_inputs * job.n_hidden)
        )
    return min(0.02, 0.15 / math.sqrt(job.n_inputs))


def _net_rate(job: Job) -> float:
    return min(0.01, 0.14 / math.sqrt(job.n_inputs)) / (1 if job.hidden_units == "bernoulli" else 2)


def _gentle_rate(job: Job) -> float:
    return min(0.003, 0.03 / math.sqrt(job.n_inputs))


BERNOULLI_RBM = Defaults(
    Auto(
        """It is that of SGD on the batch-mean gradient. 'auto' is
        ``0.2 * sqrt(min(batch_size, 100) / 100)``, a quarter of that for rectified hidden units
        and a twentieth for Gaussian ones. From 20,000 to 30,000 rows it grows by half.""",
        _bernoulli_rate,
    ),
    Auto(
        """'auto' is ``n_samples / 20``, kept within 32 to 100. If a given `n_iter` would make
        fewer than 6,000 updates, it shrinks, down to 10.""",
        _rbm_batch_size,
    ),
    Auto(
        """'auto' stops before the model overfits: at ``20 * r`` over the automatic rate updates,
        where ``r`` is the number of rows over the sum of ``m * (1 - m)`` for the column means
        ``m``. It makes at most 7,000 updates, or fewer as that rate grows, in 3 to 300 epochs;
        small data gets one epoch for each row, or 200.""",
        _bernoulli_epochs,
    ),
    Auto(
        """'auto' is the larger of ``min(0.07 / r, 0.03)``, with ``r`` as for `n_iter`, and
        ``min(6 / n_samples, 0.003)``, which keeps the chains mixing.""",
        lambda job: max(min(0.07 / _rows_per_variance(job), 0.03), min(6 / job.n_rows, 0.003)),
    ),
    lambda job: SGD,
)
GAUSSIAN_RBM = Defaults(
    Auto(
        """It is that of Adam. 'auto' is the least of 0.02, ``0.1 / sqrt(n_features)`` and
        ``0.25 / sqrt(n_samples)``; with bins, of 0.02 and ``0.2 / sqrt(n_units)``;
        for real hidden units, whose weights have a limit, of 0.01 and
        ``0.2 / sqrt(n_features * n_components)``.""",
        _gaussian_rate,
    ),
    BERNOULLI_RBM.batch_size,
    Auto(
        """'auto' makes 7,000 updates, in 3 to 300 epochs; small data gets one epoch for each
        row, or 200.""",
        _rbm_epochs,
    ),
)
SEARCHED_RBM = GAUSSIAN_RBM._replace(
    n_iter=Auto(
        """'auto' finds them by the likelihood of rows that it holds out for a while. Their limit
        is 7,000 updates, within 3 to 300 epochs.""",
        _rbm_epochs,
    )
)
#: By the kind of visible units.
RBMS = {"bernoulli": BERNOULLI_RBM, "gaussian": GAUSSIAN_RBM, "mixed": GAUSSIAN_RBM}
IMPUTER = Defaults(
    Auto(
        """It is that of Adam. 'auto' is :class:`GaussianRBM`'s if a column is real, and otherwise
        ``0.3 / sqrt(n_units)``, at most 0.03.""",
        _imputer_rate,
    ),
    BERNOULLI_RBM.batch_size,
    _updates(1500, 5, 60),
    _over_rows(1000, 0.2),
)
RATINGS = Defaults(
    Auto(
        "For ratings it is that of SGD, and 'auto' is ``batch_size / 32``.",
        lambda job: job.batch_size / 32,
    ),
    _batches(200, 128),
    _updates(400, 2, 100),
    optimizer=lambda job: SGD,
)
LABEL_RBM = Defaults(
    Auto(
        """It is that of Adam. 'auto' is ``0.15 / sqrt(n_features)``, or
        ``1.5 / sqrt(n_features * n_components)`` for the generative objective, and at most 0.02,
        or 0.003 for the generative objective on real inputs. Between those and real hidden units
        it is :class:`GaussianRBM`'s.""",
        _label_rbm_rate,
    ),
    _batches(50, 100),
    _searched(3000, 20, 80),
)
BOLTZMANN_MACHINE = Defaults(
    Auto(
        """It is that of Adam. 'auto' is the least of 0.05, ``0.25 / sqrt(n_units)`` and
        ``5 / sqrt(n_samples)``.""",
        lambda job: min(
            0.05, 0.25 / math.sqrt(job.n_inputs + job.n_hidden), 5 / math.sqrt(job.n_rows)
        ),
    ),
    _batches(10, 200),
    Auto(
        """'auto' makes ``300,000 / n_features`` updates, kept within 3,000 to 7,000, in 5 to
        ``n_samples / 6`` epochs, or up to 80 on small data.""",
        lambda job: job.epochs_for(
            min(max(300_000 / job.n_inputs, 3000), 7000), 5, max(job.n_rows // 6, 80)
        ),
    ),
    Auto(
        "So do the couplings. 'auto' is ``n_units / (3 * n_samples)``, at most 0.5.",
        lambda job: min((job.n_inputs + job.n_hidden) / (3 * job.n_rows), 0.5),
    ),
)
DBM = Defaults(
    Auto(
        """'auto' is 0.02 of SGD for Bernoulli inputs, and otherwise the least of 0.003 and
        ``0.03 / sqrt(n_features)`` of Adam.""",
        lambda job: 0.02 if job.codec.kind == "bernoulli" else _gentle_rate(job),
    ),
    _batches(20, 100),
    _updates(3000, 3, 40),
    _over_rows(1, 0.003),
    lambda job: SGD if job.codec.kind == "bernoulli" else Adam,
)
UP_DOWN = Defaults(
    Auto("It is that of Adam. 'auto' is ``0.03 / sqrt(n_features)``, at most 0.003.", _gentle_rate),
    _batches(20, 200),
    _searched(2000, 5, 20),
)
CLASSIFIER = Defaults(
    Auto(
        """It is that of Adam. 'auto' is ``0.14 / sqrt(n_features)``, at most 0.01, and half of
        that for rectified units.""",
        _net_rate,
    ),
    _batches(50, 200),
    _searched(6000, 30, 150),
)
REGRESSOR = CLASSIFIER._replace(weight_decay=_over_rows(100, 0.3))
AUTOENCODER = CLASSIFIER._replace(
    n_iter=Auto(
        """'auto' makes 6,000 updates, in at least 30 epochs. Wide codes overfit sooner, so the
        most is 300 over the root of the code's size, within 60 to 150.""",
        lambda job: job.epochs_for(6000, 30, min(max(300 / math.sqrt(job.n_hidden), 60), 150)),
    )
)
DENOISING = Defaults(
    CLASSIFIER.learning_rate,
    _batches(20, 100),
    _updates(6000, 5, 100),
)
CONVOLUTIONAL = Defaults(
    Auto(
        """It is that of Adam. 'auto' is 0.2 over the root of a filter's number of weights, and a
        tenth of that for Gaussian pixels.""",
        lambda job: (0.2 if job.codec.kind == "bernoulli" else 0.02) / math.sqrt(job.n_inputs),
    ),
    Auto("'auto' is 16, since each image has many places.", lambda job: 16),
    _updates(3000, 1, 50),
)

PRETRAINING = Budget(3000, 40)
JOINT_TRAINING_OF_A_CLASSIFIER = Budget(3000, 20)
#: For the RBM that infers gaps, by whether the training rows have any.
GAP_RBM = {False: Budget(100, 20), True: Budget(1500, 60)}


def predictor_pretraining(codec: Codec, all_labeled: bool) -> Budget:
    """Return the budget under a predictor: on tables, more epochs only raise its loss."""
    return Budget(1200 if all_labeled else 3000, 40 if codec.kind == "bernoulli" else 10)


def n_ramps(n_rows: int, n_real: int) -> int:
    """Return the ramps for each real input: as many as the rows can teach, if that is several."""
    count = min(16, min(n_rows // 4, 1024) // max(n_real, 1))
    return count if count >= 4 and n_real else 0


def generative_pretraining(n_features: int) -> Budget:
    """Return the budget where no backpropagation follows to mend an undertrained layer."""
    return Budget(3000, min(max(5 * n_features, 40), 200))


def upper_layer(n_rows: int) -> Budget:
    """Return the budget of the RBMs above the first in a stack that is a model of its own."""
    return Budget(epochs=max(n_rows, 130))


def input_dropout(codec: Codec) -> float:
    """Return the share of a net's inputs to drop: many Bernoulli ones tend to repeat each other."""
    return 0.2 if codec.kind == "bernoulli" and codec.n_units > 200 else 0.0
