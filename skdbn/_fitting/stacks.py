"""Training a stack of RBMs: one layer after another, and then as a whole by up-down."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from .._backend import Array, Backend, get_backend
from .._core.learning.contrastive import Contrastive
from .._core.learning.training import Problem
from .._core.learning.up_down import UpDown
from .._core.model.belief_net import BeliefNet
from .._core.model.classification import label_scores
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters
from .._core.model.units import UNITS
from .._data.codec import Codec, Visible
from .._data.columns import Columns
from .._data.dataset import Dataset
from .._models.log_z import KnownLogZ
from .._models.machine import Layer, MachineModel
from .._models.stack import StackModel
from .._models.training import Training
from . import measures
from .epochs import Settings, run_epochs
from .machines import Sampling, contrastive_problem, with_parameters
from .rbms import LabelObjective
from .run import Run
from .search import Plan, Task, plan_training

_CODEC_ROWS = 2048


def features_of(rbm: MachineModel, run: Run, sample: bool = False) -> Run:
    """Return the run of an RBM as one over its hidden means, or over fresh samples of them."""
    run = run.completed(rbm.complete_rows)
    machine = rbm.upward(run.xp.spawn(2, rbm.training.n_epochs, rbm.seed))
    lifted = run.mapped(lambda V: machine.mean(1, [V]), rbm.sizes[0])
    if sample:
        drawn = run.rows.map(lambda V: machine.sample(1, [V]), rbm.sizes[0])
        lifted = replace(lifted, rows=replace(drawn, random=True))
    return lifted.cached()


def recoded(run: Run, visible: Visible, earlier: Codec | None) -> Run:
    """Return a run over features as the RBM above reads them, with a codec of its own."""
    sample = Dataset.of(run.xp.to_numpy(run.rows.take(run.rows.some(_CODEC_ROWS))[0]))
    if earlier:
        codec = earlier.updated(sample)
    else:
        codec = Codec.learn(Columns(run.rows.width), sample, visible, run.online)
    return coded_by(replace(codec, dtype=run.codec.dtype), run)


def coded_by(codec: Codec, run: Run) -> Run:
    """Return a run over features as a codec reads them."""
    run, scaling = replace(run, codec=codec), codec.scaling
    if codec.kind == "bernoulli":  # the features are probabilities
        return run
    shift, scale = map(run.xp.asarray, (scaling.shift, scaling.divisors))
    return run.mapped(lambda H: (H - shift) / scale, run.rows.width)


def through(rbms: list[Layer], run: Run) -> list[Run]:
    """Return the run over the features of each RBM of a stack."""
    runs = [features_of(rbms[0].model_, run)]
    for rbm in rbms[1:]:
        runs.append(features_of(rbm.model_, coded_by(rbm.model_.codec, runs[-1])))
    return runs


def train_up_down(
    stack: StackModel, settings: Settings, sampling: Sampling, goal: LabelObjective | None, run: Run
) -> StackModel:
    """Untie a stack's weights and tune them; `goal` is that of a top RBM with a label."""
    stack, first, top = replace(stack, codec=run.codec), stack.rbms[0].model_, stack.top
    run = run.completed(first.complete_rows).following(stack.up_down or Training())
    xp, schedule = run.xp, settings.schedule(run, top.sizes[0])
    units, deviations = [rbm.model_.units for rbm in stack.rbms], first.deviations
    net_of = partial(BeliefNet.viewing, xp, units)
    factor = xp.asarray(1 / deviations)  # the Gaussian deviations stay as they are

    def states(X: Array) -> Array:
        return xp.copy(X) * factor

    def seen_from_top(net: BeliefNet, run: Run) -> Run:
        return run.mapped(lambda X: net.lift(states(X)), net.top.sizes[0])

    def scores(parameters: Parameters) -> Callable[[Array], Array]:
        net = net_of(parameters)
        return lambda X: label_scores(net.top, net.lift(states(X)))

    def reconstructions(parameters: Parameters) -> Callable[[Array], Array]:
        net = net_of(parameters)
        return lambda X: net.reconstruct(states(X)) / factor

    def build(parameters: Parameters, training: Training) -> StackModel:
        host, lifted = net_of(parameters), seen_from_top(net_of(parameters.map(xp.asarray)), run)
        tuned = with_parameters(top, host.top.parameters, top.training, lifted)
        top_rbm = _with_model(stack.generative[-1], tuned)
        up, down = ([*_directed(stack, machines), top_rbm] for machines in host[:2])
        return replace(stack, recognition=up, generative=down, up_down=training)

    def problem(start: Parameters, run: Run) -> Problem:
        lifted = seen_from_top(net_of(start.map(xp.asarray)), run)
        gradient = goal.gradient(run) if goal else Contrastive
        own_top = replace(top, parameters=net_of(start).top.parameters)
        of_top = contrastive_problem(own_top, gradient, sampling, schedule.batch_size, lifted)

        def objective(xp: Backend, parameters: Parameters, share: float) -> UpDown:
            net = BeliefNet.viewing(xp, units, parameters)
            top_objective = of_top.objective(xp, net.top.parameters, share)
            return UpDown(net, parameters, top_objective, xp.asarray(1 / deviations))

        return Problem(start, objective)

    start = stack.belief_net(get_backend("cpu", np.dtype(run.codec.dtype))).join()
    if goal:
        measure = measures.log_loss(scores, first_hidden=1)
        task = Task(problem, scores, UNITS["categorical"], measure, selects_inputs=False)
        plan = plan_training(task, start, schedule, run)
    else:
        measure = measures.squared_error(reconstructions, "reconstruction_error", first_hidden=1)
        plan = Plan(start, schedule, run)
    return run_epochs(problem(plan.start, plan.run), plan.schedule, plan.run, measure, build)


def _directed(stack: StackModel, machines: Sequence[Machine]) -> list[Layer]:
    """Return copies of the lower RBMs with the weights and biases of the `machines`."""
    layers: list[Layer] = []
    for rbm, machine in zip(stack.rbms, machines, strict=False):
        parameters = replace(machine.parameters, log_scales=rbm.model_.parameters.log_scales)
        codec = rbm.model_.codec if layers else stack.codec
        tuned = replace(rbm.model_, parameters=parameters, codec=codec, log_z=KnownLogZ())
        layers.append(_with_model(rbm, tuned))
    return layers


def _with_model(rbm: Layer, model: MachineModel) -> Layer:
    twin = copy(rbm)
    twin.model_ = model
    return twin
