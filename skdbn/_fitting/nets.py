"""Turning pretrained layers into a feed-forward net, and training that by backpropagation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._backend import get_backend
from .._core.learning.backpropagation import Backpropagation
from .._core.learning.net_starts import add_noise, adjust_fields, with_random_layers
from .._core.model.network import Network
from .._core.model.parameters import Parameters
from .._models.machine import Layer
from .._models.net import NetModel
from . import defaults, measures
from .defaults import Defaults
from .epochs import Schedule, Settings, run_epochs
from .rbms import train_gap_rbm
from .run import Data, Run, gather

_LEAST_SPREAD = 0.4
_CACHES_OF_EXTENDED_ROWS = 3  # inferring a DBM's second layer costs more than a net's epoch


@dataclass(frozen=True)
class FineTuning:
    """The user's parameters for backpropagation."""

    training: Settings
    dropout: float
    input_dropout: float | str

    @classmethod
    def of(cls, estimator: Any, rules: Defaults) -> Self:
        """Read an estimator's parameters."""
        training = gather(Settings, estimator, defaults=rules, phase="fine-tuning")
        return gather(cls, estimator, training=training)

    def dropouts(self, net: NetModel) -> list[float]:
        """Return the share of each layer's inputs that is dropped; never of a code."""
        automatic = self.input_dropout == "auto"
        first = defaults.input_dropout(net.codec) if automatic else float(self.input_dropout)
        return [first, *(0.0 if name == "gaussian" else self.dropout for name in net.hidden_units)]


def layers_of(rbms: list[Layer]) -> Parameters:
    """Return a stack's passes up as the lower layers of a net."""
    xp = get_backend("cpu")
    machines = [rbm.model_.upward(xp, first=n == 0) for n, rbm in enumerate(rbms)]
    return Parameters([m.weights[0] for m in machines], [m.biases[1] for m in machines])


def new_net(
    data: Data, lower: Parameters, hidden: list[tuple[str, int]], output: tuple[str | None, int]
) -> NetModel:
    """Return an untrained net of the given units and sizes, which are random above `lower`."""
    (*names, output_units), sizes = zip(*hidden, output, strict=True)
    rng = np.random.default_rng(data.seed)
    parameters = with_random_layers(rng, lower, [data.codec.n_units, *sizes])
    return NetModel(data.codec, names, output_units, parameters, data.seed, rbms=[])


def unrolled(data: Data, rbms: list[Layer], encoder: list[tuple[str, int]]) -> NetModel:
    """Return an untrained autoencoder: the stack's passes up, and then its passes down."""
    hidden = [*encoder, *reversed(encoder[:-1])]
    net = new_net(data, layers_of(rbms), hidden, (None, data.codec.n_units))
    for n, rbm in enumerate(rbms):
        down = rbm.model_.downward(get_backend("cpu"), first=n == 0)
        net.parameters.weights[-1 - n], net.parameters.biases[-1 - n] = (
            down.weights[0].T,
            down.biases[0],
        )
    return replace(net, rbms=rbms)


def fine_tune(net: NetModel, tuning: FineTuning, run: Run) -> NetModel:
    """Train a net from its present parameters, on expected values in the gaps."""
    net = replace(net, codec=run.codec)
    if not (net.rbms or net.dbm):
        net = replace(net, gap_rbm=train_gap_rbm(run, net.gap_rbm, tuning.training.n_iter))
    run = run.completed(net.complete)
    if net.dbm:
        run = run.mapped(net.extension(run.xp), len(net.parameters.weights[0]), run.rows.sparse)
        run = run.cached(_CACHES_OF_EXTENDED_ROWS)
    run = run.following(net.training)
    kind = "rectified" if "rectified" in net.hidden_units else "bernoulli"
    schedule = tuning.training.schedule(run, net.sizes[-1], hidden_units=kind)
    if net.training.checkpoint is None:
        _prepare_start(net, schedule, run)

    network_of = partial(Network, run.xp, net.units)
    objective = Backpropagation(network_of(net.parameters.pack(run.xp)), tuning.dropouts(net))
    return run_epochs(
        objective,
        schedule,
        run,
        _measure(net, network_of),
        lambda parameters, training: replace(net, parameters=parameters, training=training),
    )


def _measure(net: NetModel, network_of: Callable[[Parameters], Network]) -> measures.Measure:
    if net.output_units == "categorical":
        return measures.log_loss(lambda p: network_of(p).last_field, first_hidden=0)
    return measures.squared_error(lambda p: network_of(p).last_output, "loss", first_hidden=0)


def _prepare_start(net: NetModel, schedule: Schedule, run: Run) -> None:
    """Move the first parameters off the plateaus, but no further than the rate is bold."""
    idle = not schedule.n_epochs or run.rows.n_rows < 10
    most_gain, hidden = 1.0 if idle else 1 + 2000 * schedule.learning_rate, net.units[:-1]
    if net.output_units:
        adjust_fields(net.parameters, hidden, run.rows, most_gain)
    elif most_gain > 1:
        rng, spread = np.random.default_rng([run.seed, 1]), min((most_gain - 1) / 10, _LEAST_SPREAD)
        add_noise(rng, net.parameters, hidden, run.rows, spread)
