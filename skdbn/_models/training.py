"""What training has done so far."""

import math
from dataclasses import dataclass, field

from .._core.learning.training import Checkpoint

History = dict[str, list[float]]
_FIRST_ONLINE_BATCH_SIZE = 32


@dataclass(frozen=True)
class Training:
    """The record of one set of parameters, and what is needed to train them further."""

    n_epochs: int = 0
    history: History = field(default_factory=dict)
    learning_rate: float = math.nan
    batch_size: int = _FIRST_ONLINE_BATCH_SIZE
    weight_decay: float = 0.0
    #: The rows of the last `fit` and of the calls of `partial_fit` since, and their weight.
    n_rows: int = 0
    total_weight: float = 0.0
    #: None before any training.
    checkpoint: Checkpoint | None = None
