"""Training stacked denoising autoencoders."""

from dataclasses import dataclass, replace
from functools import partial

from .._backend import Backend
from .._core.learning.denoising import Denoising
from .._core.learning.training import Problem
from .._core.model.network import Network
from .._core.model.parameters import Parameters
from .._models.net import NetModel
from .._models.training import Training
from . import measures
from .epochs import Settings, run_epochs
from .nets import unrolled
from .rbms import train_gap_rbm
from .run import Data, Run


@dataclass(frozen=True)
class DenoisingSettings:
    """The user's parameters for stacked autoencoders."""

    training: Settings
    corruption: float
    sparsity_target: float | None


def random_autoencoder(data: Data, encoder: list[tuple[str, int]]) -> NetModel:
    """Return an untrained autoencoder, whose decoder starts as the encoder's transpose."""
    net = unrolled(data, [], encoder)
    weights = net.parameters.weights
    weights[len(encoder) :] = [matrix.T.copy() for matrix in reversed(weights[: len(encoder)])]
    return net


def train_denoising(net: NetModel, settings: DenoisingSettings, run: Run) -> NetModel:
    """Train every layer of an autoencoder on its own input, from its present parameters."""
    gap_rbm = train_gap_rbm(run, net.gap_rbm, settings.training.n_iter)
    net = replace(net, codec=run.codec, gap_rbm=gap_rbm)
    run = run.completed(net.complete).following(net.training)
    schedule = settings.training.schedule(run, net.sizes[-1], hidden_units=net.hidden_units[0])
    if net.training.checkpoint is None:
        means = run.rows.column_means()[0]
        net.parameters.biases[-1] = net.units[-1].field_for(means, run.rows.n_rows)
        net.parameters.biases[0] = -means @ net.parameters.weights[0]
    network_of, units = partial(Network, run.xp, net.units), net.units
    columns = None if run.codec.kind == "bernoulli" else run.codec.unit_columns
    measure = measures.squared_error(lambda p: network_of(p).last_output, "loss", first_hidden=0)

    def objective(xp: Backend, parameters: Parameters, share: float) -> Denoising:
        network = Network(xp, units, parameters)
        return Denoising(network, settings.corruption, settings.sparsity_target, columns)

    def build(parameters: Parameters, training: Training) -> NetModel:
        return replace(net, parameters=parameters, training=training)

    return run_epochs(Problem(net.parameters, objective), schedule, run, measure, build)
