"""Turning pretrained layers into a feed-forward net, and training that by backpropagation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.learning.backpropagation import Backpropagation
from .._core.learning.net_starts import add_noise, adjust_fields, with_random_layers
from .._core.learning.training import Objective, Problem
from .._core.model.linear_path import with_path, without_last_units, without_path
from .._core.model.network import Network
from .._core.model.parameters import Parameters
from .._core.model.ramps import Ramps
from .._core.model.units import Units
from .._models.machine import Layer
from .._models.net import NetModel
from .._models.training import Training
from . import defaults, measures
from .defaults import Defaults
from .epochs import Schedule, Settings, run_epochs
from .rbms import train_gap_rbm
from .regression import beyond, has_room_for_path, ridge_path, with_spread
from .run import Data, Run, gather
from .search import Plan, Task, plan_training

_LEAST_SPREAD = 0.4
_QUANTILE_ROWS = _PRIOR_ROWS = 5000
_CACHES_OF_EXTENDED_ROWS = 3  # inferring a DBM's second layer costs more than a net's epoch


@dataclass(frozen=True)
class FineTuning:
    """The user's parameters for backpropagation."""

    training: Settings
    dropout: float
    input_dropout: float | str
    #: Whether real inputs get ramps.
    ramps: bool = False

    @classmethod
    def of(cls, estimator: Any, rules: Defaults, ramps: bool = False) -> Self:
        """Read an estimator's parameters."""
        training = gather(Settings, estimator, defaults=rules, phase="fine-tuning")
        return gather(cls, estimator, training=training, ramps=ramps)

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


def _with_ramps(net: NetModel, run: Run) -> NetModel:
    """Give a net ramps of its real inputs. Their weights start at zero, and so change nothing."""
    n_real = run.codec.n_real
    if not (n_ramps := defaults.n_ramps(run.rows.n_rows, n_real)):
        return net
    states = run.rows.subset(_QUANTILE_ROWS).gathered(lambda X, *y: run.xp.copy(X)[:, :n_real])
    if (ramps := Ramps.of(states, n_ramps)) is None:
        return net
    first, *upper = net.parameters.weights
    weights = [np.pad(first, [(0, len(ramps)), (0, 0)]), *upper]
    return replace(net, ramps=ramps, parameters=Parameters(weights, net.parameters.biases))


def fine_tune(net: NetModel, tuning: FineTuning, run: Run) -> NetModel:
    """Train a net from its present parameters, on expected values in the gaps."""
    net, run = _with_inputs(replace(net, codec=run.codec), tuning, run)
    kind = "rectified" if "rectified" in net.hidden_units else "bernoulli"
    schedule = tuning.training.schedule(run, net.sizes[-1], hidden_units=kind)
    if net.training.checkpoint is None:
        _prepare_start(net, schedule, run)
    if net.targets is not None:
        return _regress(net, tuning, schedule, run)
    task, start = _task(net, tuning, run), net.parameters
    is_predictor = net.output_units is not None
    plan = plan_training(task, start, schedule, run) if is_predictor else Plan(start, schedule, run)
    return _train(net, task, plan)


def _with_inputs(net: NetModel, tuning: FineTuning, run: Run) -> tuple[NetModel, Run]:
    """Return the net with all that leads to its inputs, and the run over those."""
    has_just_pretrained_one = net.gap_rbm and net.training.checkpoint is None
    if not (net.rbms or net.dbm or has_just_pretrained_one):
        net = replace(net, gap_rbm=train_gap_rbm(run, net.gap_rbm, tuning.training.n_iter))
    run = run.completed(net.complete)
    if tuning.ramps and net.training.checkpoint is None:
        net = _with_ramps(net, run)
    if net.dbm or net.ramps:
        run = run.mapped(net.extension(run.xp), len(net.parameters.weights[0]), run.rows.sparse)
        run = run.cached(_CACHES_OF_EXTENDED_ROWS if net.dbm else 1)
    return net, run.following(net.training)


def _train(
    net: NetModel,
    task: Task,
    plan: Plan,
    assemble: Callable[[Parameters], Parameters] = lambda parameters: parameters,
) -> NetModel:
    def calibrate(parameters: Parameters, n_rows_seen: int) -> bool:
        if plan.factor == 1 or task.prior is None:
            return False
        parameters.weights[-1] *= plan.factor
        parameters.biases[-1] *= plan.factor
        parameters.biases[-1] += plan.run.xp.asarray((1 - plan.factor) * task.prior)
        return True

    def build(parameters: Parameters, training: Training) -> NetModel:
        return replace(net, parameters=assemble(parameters), training=training)

    problem = task.problem(plan.start, plan.run)
    return run_epochs(problem, plan.schedule, plan.run, task.measure, build, calibrate)


def _task(net: NetModel, tuning: FineTuning, run: Run) -> Task:
    units, dropouts = net.units, tuning.dropouts(net)

    def objective(xp: Backend, parameters: Parameters, share: float) -> Objective:
        return Backpropagation(Network(xp, units, parameters), dropouts)

    def problem(start: Parameters, run: Run) -> Problem:
        return Problem(start, objective)

    def fields(parameters: Parameters) -> Callable[[Array], Array]:
        return Network(run.xp, units, parameters).last_field

    if net.output_units in ("categorical", "bernoulli"):
        prior = None if run.online else _prior(units[-1], run)  # only a search needs it
        return Task(problem, fields, units[-1], measures.log_loss(fields, 0, units[-1]), prior)
    network_of = partial(Network, run.xp, units)
    measure = measures.squared_error(lambda p: network_of(p).last_output, "loss", first_hidden=0)
    return Task(problem, fields, units[-1], measure)


def _prior(outputs: Units, run: Run) -> np.ndarray:
    some = run.rows.subset(_PRIOR_ROWS)
    return outputs.field_for(some.column_means()[1], some.n_rows).astype(np.float32)


def _regress(net: NetModel, tuning: FineTuning, schedule: Schedule, run: Run) -> NetModel:
    """Train a regressor: with a linear path if that alone is about as good as the net alone."""
    task, units, path, growth = _task(net, tuning, run), net.hidden_units[0], None, np.ones(1)
    if net.has_path:
        start, path = without_path(net.parameters, units)
    else:
        plan = plan_training(task, net.parameters, schedule, run)
        if plan.loss and net.training.checkpoint is None and has_room_for_path(net, run):
            path, growth = ridge_path(run, rival_loss=plan.loss)
            start = without_last_units(net.parameters)
            start.weights[-1] = 0 * start.weights[-1]
    if path is None:
        return with_spread(_train(net, task, plan), run, plan, growth)
    if not net.has_path:  # little is left to learn, and long training would bend the trend
        schedule = schedule._replace(n_epochs=schedule.n_epochs // 5)
    plan = plan_training(task, start, schedule, beyond(path, run))
    assemble = partial(with_path, path=path, units=units)
    return with_spread(_train(replace(net, has_path=True), task, plan, assemble), run, plan, growth)


def _prepare_start(net: NetModel, schedule: Schedule, run: Run) -> None:
    """Move the first parameters off the plateaus, but hardly at all for a tiny rate."""
    idle = not schedule.n_epochs or run.rows.n_rows < 10
    most_gain, hidden = 1.0 if idle else 1 + 2000 * schedule.learning_rate, net.units[:-1]
    if net.output_units:
        adjust_fields(net.parameters, hidden, run.rows, most_gain)
    elif most_gain > 1:
        rng, spread = np.random.default_rng([run.seed, 1]), min((most_gain - 1) / 10, _LEAST_SPREAD)
        add_noise(rng, net.parameters, hidden, run.rows, spread)
