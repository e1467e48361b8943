"""Training any machine by the contrastive gradient."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._backend import Array, Backend
from .._core.inference.anchors import N_ROWS, Anchors
from .._core.learning.balancing import balanced_hidden_bias
from .._core.learning.chains import Chains, Jumping, Persistent, Restarted, Tempered
from .._core.learning.contrastive import Contrastive, GradientOptions
from .._core.learning.coupled import Coupled
from .._core.learning.scaled import Scaled
from .._core.learning.training import Problem
from .._core.learning.whitened import Whitened
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters
from .._models.log_z import KnownLogZ
from .._models.machine import MachineModel
from .._models.training import Training
from . import measures
from .epochs import Schedule, run_epochs
from .run import Run

#: `Contrastive`, or a variant of it.
Gradient = Callable[[Chains, Sequence[Array], GradientOptions], Contrastive]
_UPDATES_TO_DRIFT, _LARGE_CHUNK = 50, 500
_RESTART_SHARE = 0.1
_LOW_CONTRAST = 0.7


@dataclass(frozen=True)
class Sampling:
    """The user's parameters for training by sampling."""

    sampler: str = "auto"
    n_gibbs_steps: int = 1
    n_chains: int | str = "auto"
    center: bool = True
    sparsity_target: float | None = None

    def count(self, batch_size: int) -> int:
        """Return the number of chains."""
        return batch_size if self.sampler == "cd" or self.n_chains == "auto" else int(self.n_chains)

    def chains(self, machine: Machine, anchors: Anchors, n_chains: int, gaps: bool) -> Chains:
        """Return chains that start at the anchors."""
        states = machine.new_states(n_chains)
        for layer, start in zip(machine.carried, anchors.carried(machine, n_chains), strict=True):
            states[layer][...] = start
        if self.sampler == "cd":
            return Restarted(machine, states, self.n_gibbs_steps)
        if self.sampler == "pcd":
            return Persistent(machine, states, self.n_gibbs_steps)
        if self.sampler == "pt":
            return Tempered(
                machine, states, self.n_gibbs_steps, anchors.settled(machine).bases(machine)
            )
        # Drawn gaps in real columns can run off with the model to where no chain follows.
        restart_share = _RESTART_SHARE if gaps and machine.parameters.log_scales else 0
        return Jumping(machine, states, self.n_gibbs_steps, restart_share)


def anchors_of(run: Run, earlier: MachineModel | None) -> Anchors:
    """Return the means of the run's rows and, in a stream, of the earlier ones."""
    share = min(run.epoch_rows / run.n_rows_so_far, 1)
    return Anchors.of(
        run.rows, run.gaps, run.n_rows_so_far, earlier.anchors if earlier else None, share
    )


def has_low_contrast(model: MachineModel) -> bool:
    """Tell whether grey values vary so little that training on them would shrink the weights."""
    if model.codec.kind != "bernoulli":
        return False
    mean, scale = model.anchors.means[0], model.codec.scaling.scale
    variances = model.codec.statistics.variance / np.where(scale > 0, scale, 1) ** 2
    return bool(variances.sum() < _LOW_CONTRAST * mean @ (1 - mean))


def gradient_for(model: MachineModel, learns_variances: bool = True) -> Gradient:
    """Return the likelihood gradient that covers all of a model's parameters."""
    if model.parameters.whitening:
        floors = model.codec.least_variances
        return partial(Whitened, least_variances=floors, shrinkage=model.shrinkage)
    if model.parameters.log_scales:
        floors = model.codec.least_variances if learns_variances else np.zeros(0)
        return partial(Scaled, least_variances=floors)
    return Coupled if model.parameters.couplings else Contrastive


def contrastive_problem(
    model: MachineModel,
    gradient: Gradient,
    sampling: Sampling,
    batch_size: int,
    run: Run,
    draws_data: bool = False,
) -> Problem[Contrastive]:
    """Return the problem of training a model from its present parameters."""
    anchors, units, n_steps = model.anchors, model.units, model.n_mean_field_steps
    if anchors.states is None:
        anchors = anchors.of_rows(model.machine(run.xp), run.rows, run.gaps, n_steps).grouped()
    options = GradientOptions(
        sampling.center,
        sampling.sparsity_target,
        draws_data,
        run.gaps,
        n_steps,
        model.codec.binned_units,
    )

    n_chains = sampling.count(batch_size)

    def objective(xp: Backend, parameters: Parameters, share: float) -> Contrastive:
        machine = Machine(xp, units, parameters)
        chains = sampling.chains(machine, anchors, math.ceil(n_chains * share), options.gaps)
        return gradient(chains, [*map(xp.asarray, anchors.layer_means(machine))], options)

    return Problem(model.parameters, objective)


def with_parameters[Model: MachineModel](
    model: Model, parameters: Parameters, training: Training, run: Run
) -> Model:
    """Return the model after training on the run's rows, with anchors that suit it."""
    model = replace(model, parameters=parameters, training=training, log_z=KnownLogZ())
    earlier = model.anchors.states if run.online else None
    if earlier is not None and run.rows.n_rows < N_ROWS // 16 and run.earlier.n_epochs % 4:
        return model  # most small chunks need not renew the anchors
    machine, n_steps = model.machine(run.xp.spawn(1)), model.n_mean_field_steps
    anchors = model.anchors.of_rows(machine, run.rows, run.gaps, n_steps)
    return replace(model, anchors=anchors.grouped(earlier))


def train_density[Model: MachineModel](
    model: Model,
    gradient: Gradient,
    sampling: Sampling,
    schedule: Schedule,
    run: Run,
    draws_data: bool = False,
) -> Model:
    """Train a machine over the inputs alone, from its present parameters."""
    problem = contrastive_problem(model, gradient, sampling, schedule.batch_size, run, draws_data)

    def balance(parameters: Parameters, n_rows_seen: int) -> bool:
        drifted = n_rows_seen >= _UPDATES_TO_DRIFT * schedule.batch_size
        enough_rows = not run.online or run.rows.n_rows >= _LARGE_CHUNK
        wanted = sampling.sampler == "auto" and not (parameters.couplings or parameters.convolution)
        return wanted and drifted and enough_rows and _balance_modes(model, parameters, run)

    build = partial(with_parameters, model, run=run)
    return run_epochs(problem, schedule, run, measures.reconstruction(model, run), build, balance)


def _balance_modes(model: MachineModel, parameters: Parameters, run: Run) -> bool:
    machine = Machine(xp := run.xp.spawn(3), model.units, parameters)
    rows = run.rows.subset(xp.row_blocks(N_ROWS, run.rows.width // 4 + 1)[0].stop)
    anchors = model.anchors.of_rows(machine, rows, run.gaps, model.n_mean_field_steps)
    centers = machine.with_carried(machine.new_states(0), anchors.carried(machine))
    if (bias := balanced_hidden_bias(machine, centers)) is parameters.biases[1]:
        return False
    xp.assign(parameters.biases[1], bias)
    return True
