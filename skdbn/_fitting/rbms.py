"""Training one hidden layer: over the inputs, or over the inputs and a label."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._backend import Array
from .._core.inference.anchors import Anchors
from .._core.learning.contrastive import Contrastive
from .._core.learning.covariance import as_gaussian, estimate_gaussian
from .._core.learning.hybrid import Hybrid, Terms
from .._core.learning.machine_starts import random_rbm, with_variances
from .._core.learning.sparse_data import SparseData
from .._core.learning.training import Problem
from .._core.model.classification import label_scores
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters
from .._core.model.units import UNITS
from .._data.codec import MOST_CORRELATED
from .._data.profile import FEW_ROWS
from .._models.machine import LabeledMachineModel, MachineModel
from .._models.training import Training
from . import defaults, measures
from .defaults import Defaults
from .density_search import searched_schedule
from .epochs import Settings, run_epochs
from .machines import (
    Gradient,
    Sampling,
    anchors_of,
    contrastive_problem,
    gradient_for,
    has_low_contrast,
    train_density,
    with_parameters,
)
from .run import Run, draw_seed, gather
from .search import Plan, Task, plan_training

_COVARIANCE_ROWS = {False: 50_000, True: 2000}  # by whether there are gaps
_SPARSE_SHARE = 0.02
_GAP_RBM_UNITS, _GAP_RBM_ROWS = 32, 2000


@dataclass(frozen=True)
class RBMSettings:
    """The user's parameters for an RBM."""

    training: Settings
    sampling: Sampling
    n_components: int
    hidden_units: str = "bernoulli"
    variance: float | str = "learn"
    covariance: str = "diagonal"
    #: Whether ``n_iter='auto'`` is found from held-out rows.
    searches: bool = False
    #: A limit on the deviation of the first weights.
    most_deviation: float = math.inf

    @classmethod
    def of(cls, rbm: Any, rules: Defaults, **training: Any) -> Self:
        """Read an estimator's parameters; `training` adds to its `Settings`."""
        settings = gather(Settings, rbm, defaults=rules, **training)
        return gather(cls, rbm, training=settings, sampling=gather(Sampling, rbm))


def train_rbm(rbm: RBMSettings, run: Run, earlier: MachineModel | None) -> MachineModel:
    """Train an RBM over the inputs, going on from an `earlier` one if there is one."""
    run = run.following(earlier.training if earlier else Training())
    model = _first_model(rbm, run, earlier)
    schedule = rbm.training.schedule(
        run, rbm.n_components, hidden_units=rbm.hidden_units, means=model.anchors.means[0]
    )
    draws_data = rbm.sampling.sampler == "auto" and has_low_contrast(model)
    gradient = gradient_for(model, learns_variances=rbm.variance == "learn")
    if _is_nearly_all_zeros(run) and not (draws_data or rbm.sampling.sampler == "cd"):
        gradient = SparseData

    def begin(fold: Run) -> tuple[MachineModel, Problem]:
        own = _first_model(rbm, fold, None)
        gradient = gradient_for(own, learns_variances=rbm.variance == "learn")
        return own, contrastive_problem(own, gradient, rbm.sampling, schedule.batch_size, fold)

    if rbm.searches and earlier is None:
        schedule = searched_schedule(begin, schedule, run)
    return train_density(model, gradient, rbm.sampling, schedule, run, draws_data)


def _first_model(rbm: RBMSettings, run: Run, earlier: MachineModel | None) -> MachineModel:
    anchors = anchors_of(run, earlier)
    with_start = partial(
        MachineModel, run.codec, [rbm.hidden_units], anchors=anchors, seed=run.seed
    )
    if earlier:
        return with_start(earlier.parameters, shrinkage=earlier.shrinkage)
    if not _is_correlated(rbm, run):
        return with_start(_first_parameters(rbm, run, anchors))
    n_real, deviation = run.codec.n_real, min(0.45 / math.sqrt(run.rows.width), rbm.most_deviation)
    local = run.rows.local()
    some = local.chosen(local.some(_COVARIANCE_ROWS[run.gaps]))
    rows = some.gathered(lambda X: run.xp.copy(X)[:, :n_real])
    mean, covariance, shrinkage = estimate_gaussian(rows, run.codec.least_variances, run.seed)
    random = random_layer(rbm, run, anchors, [deviation], 0)
    start = as_gaussian(random, mean, covariance, min(rbm.most_deviation / deviation, 2))
    # Many rows can show correlations within clusters that the whole lacks.
    return with_start(start, shrinkage=min(shrinkage, 20 * n_real / len(rows)))


def _is_correlated(rbm: RBMSettings, run: Run) -> bool:
    """Tell whether a new RBM is to model the correlations of its real units directly."""
    learnable = rbm.variance == "learn" and rbm.hidden_units == "bernoulli" and not run.online
    fits = 0 < run.codec.n_real <= MOST_CORRELATED and run.rows.n_rows >= FEW_ROWS
    return rbm.covariance == "auto" and learnable and fits


def _is_nearly_all_zeros(run: Run) -> bool:
    thin = (run.rows.stored_cells or math.inf) <= _SPARSE_SHARE * run.rows.width
    return thin and run.codec.kind == "bernoulli" and not run.gaps


def _first_parameters(rbm: RBMSettings, run: Run, anchors: Anchors) -> Parameters:
    n_inputs, n_hidden = run.rows.width, rbm.n_components
    if run.codec.kind == "bernoulli":
        # Units that start mostly off become sparse features, which serve classifiers best.
        field = 0 if rbm.hidden_units == "gaussian" else -1.5
        return random_layer(rbm, run, anchors, [2 / math.sqrt(n_inputs + n_hidden)], field)
    if rbm.hidden_units != "bernoulli":  # within the limit on the weights
        variance, deviation = 1.0, 0.5 / (math.sqrt(n_inputs) + math.sqrt(n_hidden))
    else:  # narrow enough to see clusters, where few columns leave room for them
        variance, deviation = min(max(n_inputs / 40, 0.05), 0.5), 0.45 / math.sqrt(n_inputs)
    variances, learned = np.ones(n_inputs), run.codec.least_variances.clip(min=variance)
    variances[: len(learned)] = learned if rbm.variance == "learn" else rbm.variance
    parameters = random_layer(rbm, run, anchors, [min(deviation, rbm.most_deviation)], 0)
    return with_variances(parameters, anchors.means[0], variances)


def random_layer(
    rbm: RBMSettings, run: Run, anchors: Anchors, deviations: list, hidden_field: float
) -> Parameters:
    """Return a random hidden layer, which has the given mean field unless it is to be sparse."""
    units = [run.codec.units, UNITS[rbm.hidden_units], UNITS["categorical"]][: len(deviations) + 1]
    field = np.full(rbm.n_components, hidden_field, float)
    if (target := rbm.sampling.sparsity_target) is not None:
        field[:] = units[1].field_for(np.array([target]), 1e6)
    return random_rbm(np.random.default_rng(run.seed), units, anchors, deviations, field)


def train_gap_rbm(run: Run, earlier: MachineModel | None, n_iter: int | str) -> MachineModel:
    """Train the small RBM that infers gaps for a model that has no other model of its inputs."""
    if earlier and run.online and not run.gaps and earlier.training.n_rows >= _GAP_RBM_ROWS:
        return earlier
    budget = defaults.GAP_RBM[run.gaps]
    if not (isinstance(n_iter, str) or run.gaps):  # a short fit stays short
        budget = budget._replace(epochs=min(budget.epochs, max(n_iter, 1)))
    training = Settings(defaults.RBMS[run.codec.kind], budget=budget)
    rows = run.rows.sample(_GAP_RBM_ROWS * (30 if run.gaps else 1)).inputs()
    progress, seed = replace(run.progress, silent=True), draw_seed(run.seed)
    run = replace(run, rows=rows, validation=None, progress=progress, seed=seed)
    return train_rbm(RBMSettings(training, Sampling("cd"), _GAP_RBM_UNITS), run, earlier)


@dataclass(frozen=True)
class LabelObjective:
    """The user's parameters for what a classification RBM maximizes."""

    objective: str
    generative_weight: float
    unlabeled_weight: float

    def terms(self, run: Run) -> Terms:
        """Return the weight of each term."""
        weights = {"discriminative": 0.0, "generative": 1.0, "hybrid": self.generative_weight}
        unlabeled = self.unlabeled_weight if run.partly_labeled else None
        return Terms(float(self.objective != "generative"), weights[self.objective], unlabeled)

    def gradient(self, run: Run) -> Gradient:
        """Return the gradient of their sum."""
        terms = self.terms(run)
        return Contrastive if terms == Terms(0, 1) else partial(Hybrid, terms=terms)


def train_label_rbm(
    rbm: RBMSettings,
    goal: LabelObjective,
    run: Run,
    earlier: MachineModel | None,
    gap_rbm: MachineModel | None,
) -> LabeledMachineModel:
    """Train a classification RBM on rows without gaps."""
    run = run.following(earlier.training if earlier else Training())
    anchors, generative = anchors_of(run, earlier), goal.objective == "generative"
    deviations = [_input_deviations(rbm, run, generative), 0.3]
    model = LabeledMachineModel(
        run.codec,
        [rbm.hidden_units, "categorical"],
        earlier.parameters if earlier else random_layer(rbm, run, anchors, deviations, -1),
        anchors,
        run.seed,
        gap_rbm=gap_rbm,
        models_inputs=bool(goal.terms(run).generative or run.partly_labeled),
        spreads_samples=bool(run.codec.n_real) and goal.terms(run).generative < 1,
    )
    schedule = rbm.training.schedule(
        run, rbm.n_components, hidden_units=rbm.hidden_units, generative=generative
    )

    def problem(start: Parameters, run: Run) -> Problem:
        own = replace(model, parameters=start)
        return contrastive_problem(own, goal.gradient(run), rbm.sampling, schedule.batch_size, run)

    def scores(parameters: Parameters) -> Callable[[Array], Array]:
        return partial(label_scores, Machine(run.xp, model.units, parameters))

    task = Task(problem, scores, UNITS["categorical"], measures.log_loss(scores, first_hidden=1))
    # The generative objective is for samples, of which the labels' loss says nothing.
    search = Plan if generative else partial(plan_training, task)
    start, rest, run, *_ = search(model.parameters, schedule, run)
    build = partial(with_parameters, model, run=run)
    return run_epochs(problem(start, run), rest, run, task.measure, build)


def _input_deviations(rbm: RBMSettings, run: Run, generative: bool) -> float | np.ndarray:
    """Return the size of each hidden unit's first weights to the inputs.

    Strong units bend p(y | x) early, but many of them over few real inputs make modes far
    from the data, which the chains may never find to remove.
    """
    if not run.codec.n_real:
        return 2 / math.sqrt(run.rows.width)
    if generative:
        return 1 / math.sqrt(run.rows.width + rbm.n_components)
    return 2 / np.sqrt(run.rows.width + np.arange(rbm.n_components))
