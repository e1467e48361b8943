"""Steps must suit CUDA graphs. A tape of PyTorch's operations stands in for one on the CPU."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_equal

from skdbn import BernoulliRBM, ConvolutionalRBM, DBMTransformer, MixedRBM
from skdbn._backend import get_backend

from .helpers import DENSITIES, every_estimator, hide, small

torch = pytest.importorskip("torch")
dispatch = pytest.importorskip("torch.utils._python_dispatch")
TorchBackend = type(get_backend("torch:cpu"))

NEED_THE_HOST = ("_local_scalar_dense", "nonzero", "masked_select", "is_nonzero", "equal")


class Tape(dispatch.TorchDispatchMode):
    """The operations of one call. A replay runs no Python of the step, and reuses its memory."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        name = operation.overloadpacket.__name__
        assert name not in NEED_THE_HOST
        if name.startswith("index"):
            assert all(index is None or index.dtype != torch.bool for index in arguments[1])
        call = partial(operation, *arguments, **keywords or {})
        result = call()
        if not (operation.is_view or torch.Tag.inplace_view in operation.tags):
            self.operations.append((call, result.detach()))
        return result

    def replay(self):
        for call, result in self.operations:
            result.copy_(call())


@pytest.fixture
def assert_replayable(monkeypatch):
    """Compare a function's result with the one that it has if tapes take the place of graphs."""
    replayed, eager = [], TorchBackend.replayable

    def replayable(backend, step):
        step, tapes = eager(backend, step), {}

        def call(*arguments):
            shapes = tuple(argument.shape for argument in arguments)
            if shapes not in tapes:
                tapes[shapes] = None
                step(*arguments)
            elif tapes[shapes] is None:
                slots = [argument.clone() for argument in arguments]
                with monkeypatch.context() as patch, Tape() as tape:
                    for transfer in ("_upload", "to_numpy"):
                        patch.setattr(TorchBackend, transfer, None)
                    step(*slots)
                tapes[shapes] = tape, slots
            else:
                tape, slots = tapes[shapes]
                for slot, argument in zip(slots, arguments, strict=True):
                    slot.copy_(argument)
                tape.replay()
                replayed.append(tape)

        return call

    def compare(run):
        expected = run()
        monkeypatch.setattr(TorchBackend, "replayable", replayable)
        assert_equal(run(), expected)
        assert replayed

    return compare


def quick(kind, **settings):
    """Return a small model; where it can, it reads `table` as units of every type."""
    model = small(kind, batch_size=4, device="torch:cpu")
    settings |= dict.fromkeys(["n_iter", "pretrain_n_iter", "joint_n_iter"], 4)
    settings["n_gibbs_steps"] = 4  # so that the chains jump in every stride
    settings["column_types"] = {3: "count", 4: "categorical"}
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


@pytest.fixture
def table(wine):
    X, y = wine[0][::10], wine[1][::10]
    return np.column_stack([X[:, :2], X[:, 3] > 19, X[:, 5].round(), y]), y


@every_estimator
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_fits(kind, gaps, table, assert_replayable):
    X, y = hide(table[0], gaps), table[1]
    assert_replayable(lambda: quick(kind).fit(X, y).transform(X))


@pytest.mark.parametrize("kind", [BernoulliRBM, MixedRBM, DBMTransformer])
@pytest.mark.parametrize("sampler", ["cd", "pt"])
def test_other_samplers(kind, sampler, table, assert_replayable):
    assert_replayable(lambda: quick(kind, sampler=sampler).fit_transform(table[0]))


@pytest.mark.parametrize("kind", DENSITIES)
def test_sampling_and_annealing(kind, table, assert_replayable):
    model, given = quick(kind).fit(table[0]), hide(table[0][:3])
    assert_replayable(
        lambda: [
            model.sample(given=given, n_steps=61, random_state=0),
            model.log_partition(method="ais", n_steps=60, n_chains=4),
        ]
    )


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_correlated_binned_and_convolutional_units(gaps, digits, assert_replayable):
    rng, settings = np.random.default_rng(0), {"batch_size": 5, "n_iter": 4, "device": "torch:cpu"}
    table = hide(np.column_stack([rng.normal(size=(30, 2)), rng.poisson(9, 30)]), gaps)
    pairs = (MixedRBM, table), (ConvolutionalRBM, hide(digits[0][:20], gaps))
    assert_replayable(lambda: [small(kind, **settings).fit_transform(X) for kind, X in pairs])
