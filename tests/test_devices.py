"""The PyTorch backend beside the NumPy one."""

import pickle
import subprocess
import sys
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skdbn import BernoulliRBM, BoltzmannMachine, DBNClassifier
from skdbn._backend import get_backend

from .helpers import every_estimator, partial_fit, small

torch = pytest.importorskip("torch")

METHODS = ["transform", "predict_proba", "free_energy", "score_samples", "pseudo_likelihood"]


@pytest.mark.slow
@every_estimator
def test_deterministic_methods_agree(kind, digits, torch_device):
    X, y = digits[0].astype(np.float32), digits[1]
    model = partial_fit(small(kind, device=torch_device).fit(sparse.csr_array(X), y), X, y)
    if kind is BoltzmannMachine:  # its log Z is an estimate, which the twin is to share
        model.log_partition()
    twin = copy(model).set_params(device="cpu")
    for method in filter(lambda name: hasattr(model, name), METHODS):
        result = getattr(model, method)(X)
        assert isinstance(result, np.ndarray) and result.dtype == np.float32
        assert_allclose(result, getattr(twin, method)(X), rtol=1e-4, atol=1e-4)
    if hasattr(model, "inverse_transform"):
        H = model.transform(X)
        assert_allclose(model.inverse_transform(H), twin.inverse_transform(H), atol=1e-4)


@pytest.mark.slow
@every_estimator
@pytest.mark.parametrize("streamed", [False, True])
def test_quality_matches_the_cpus(kind, streamed, wine, torch_device, monkeypatch):
    if streamed:
        monkeypatch.setattr("skdbn._backend.torch_backend.TorchBackend.cache_cells", lambda self: 0)
    models = [
        small(kind, n_iter=40, batch_size=8, device=d).fit(*wine) for d in ("cpu", torch_device)
    ]
    cpu, other = (next(iter(model.history_.values()))[-1] for model in models)
    assert_allclose(other, cpu, rtol=0.15, atol=0.01)


def test_a_replayed_step_gets_new_arguments_and_new_random_numbers(device):
    xp = get_backend(device)
    out, draws = xp.zeros(1000), []
    step = xp.replayable(lambda shift: xp.assign(out, xp.uniform(1000) + shift))
    for shift in range(5):
        step(xp.asarray([shift]))
        draws.append(xp.to_numpy(out) - shift)
    assert_allclose(np.mean(draws, axis=1), 0.5, atol=0.05)
    assert_allclose(np.corrcoef(draws), np.eye(5), atol=0.15)


def test_pytorchs_settings_and_generators_are_left_as_found(digits, torch_device):
    def state():
        generators = [torch.get_rng_state(), *torch.cuda.get_rng_state_all()]
        matmul = torch.backends.cuda.matmul
        return matmul.fp32_precision, matmul.allow_tf32, [g.tolist() for g in generators]

    before = state()
    small(DBNClassifier, device=torch_device).fit(*digits)
    small(BernoulliRBM, device=torch_device).fit(digits[0]).sample(3, n_steps=100)
    assert state() == before


def test_a_missing_device_is_an_error(digits):
    with pytest.raises(RuntimeError, match=r"not available.*device='cpu'"):
        small(BernoulliRBM, device="cuda:99").fit(digits[0])


def test_a_model_from_a_device_predicts_without_pytorch(digits, torch_device):
    model = small(DBNClassifier, device=torch_device).fit(*digits)
    program = """
import pickle, sys
import pytest
from skdbn import DBNClassifier
assert "torch" not in sys.modules
sys.modules["torch"] = None
model, X, expected = pickle.load(sys.stdin.buffer)
with pytest.raises(ImportError, match="'torch' extra"):
    model.predict(X)
del sys.modules["torch"]
assert (model.set_params(device="cpu").predict(X) == expected).all()
assert model.rbms_[0].transform(X).shape == (300, 8)
assert "torch" not in sys.modules
"""
    payload = pickle.dumps((model, digits[0], model.predict(digits[0])))
    subprocess.run([sys.executable, "-c", program], input=payload, check=True)
