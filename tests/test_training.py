"""The training loop and its optimizers against plain references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skdbn._backend import blas, get_backend
from skdbn._core.learning.contrastive import Contrastive, GradientOptions
from skdbn._core.learning.optimizers import SGD, Adam
from skdbn._core.learning.steps import Step
from skdbn._core.learning.training import Objective, Pace, Trainer
from skdbn._core.model.machine import Machine
from skdbn._core.model.parameters import Parameters
from skdbn._core.model.units import UNITS
from skdbn._core.rows import Rows

from .test_gradients import chains_of


class WrittenOut(SGD):
    step_class = Step


class Bowl(Objective):
    """Minus half the squared distance of a bias from the batch mean."""

    def gradient(self, batch, scale, out):
        out.biases[0][...] = (batch[0].mean(axis=0) - self.parameters.biases[0]) * scale


def rows_of(xp, X, weights=None):
    return Rows(xp, *X.shape, lambda numbers: (xp.asarray(X[numbers]),), weights)


def train(objective, optimizer, rows, n_epochs, **settings):
    trainer = Trainer(objective, Pace(optimizer, **settings))
    list(trainer.epochs(rows, n_epochs, rows.n_rows))
    return rows.xp.to_numpy(trainer.result.flat)


@pytest.mark.parametrize("ours, theirs", [(WrittenOut, "SGD"), (Adam, "Adam")])
def test_optimizers_and_linear_decay_match_pytorch(ours, theirs, device):
    torch = pytest.importorskip("torch")
    theirs = getattr(torch.optim, theirs)
    xp, target = get_backend(device, float), np.array([3.0, -1.0])
    objective = Bowl(xp, Parameters([], [np.zeros(2)]).pack(xp))
    rows = rows_of(xp, np.tile(target, (100, 1)))
    result = train(objective, ours, rows, 4, batch_size=5, rate=0.03, decays=True, horizon=400)

    bias = torch.zeros(2, dtype=torch.float64)
    reference = theirs([bias])
    for step in range(80):
        reference.param_groups[0]["lr"] = 0.03 * (1 - step / 80)
        bias.grad = bias - torch.from_numpy(target)
        reference.step()
    assert_allclose(result, bias.numpy(), rtol=1e-6)


def test_averaging_cancels_noise():
    xp = get_backend("cpu")
    X = np.random.default_rng(0).normal(size=(2000, 50))
    errors = [
        train(
            Bowl(xp, Parameters([], [np.ones(50)]).pack(xp)),
            WrittenOut,
            rows_of(xp, X),
            3,
            batch_size=2,
            rate=0.3,
            average=average,
        ).std()
        for average in (False, True)
    ]
    assert errors[1] < errors[0] / 3


@pytest.mark.parametrize(("batch_size", "panels"), [(4, False), (12, True), (50, False)])
def test_factored_steps_equal_written_out_ones(batch_size, panels, monkeypatch):
    monkeypatch.setattr(blas, "_has_panel_kernels", lambda: panels)

    def result(optimizer):
        xp, rng = get_backend("cpu", float), np.random.default_rng(0)
        start = Parameters([rng.normal(0, 0.1, (140, 130))], [np.zeros(140), np.zeros(130)])
        machine = Machine(xp, [UNITS["bernoulli"]] * 2, start.pack(xp))
        means = [rng.random(140), rng.random(130)]
        objective = Contrastive(chains_of(machine, batch_size), means, GradientOptions())
        rows = rows_of(xp, rng.random((103, 140)))
        return train(
            objective, optimizer, rows, 2, batch_size=batch_size, rate=0.1, weight_decay=0.1
        )

    assert_allclose(result(SGD), result(WrittenOut), atol=1e-10)


def test_an_epoch_draws_each_row_in_proportion_to_its_weight():
    weights, rng = np.array([0.1, 0.4, 1.0, 2.5]), np.random.default_rng(0)
    rows = rows_of(get_backend("cpu"), np.zeros((4, 1)), 7 * weights)
    counts = np.array([np.bincount(rows.draw(rng, 4), minlength=4) for _ in range(4000)])
    assert (abs(counts - weights) < 1).all()
    assert_allclose(counts.mean(axis=0), weights, atol=0.03)
