"""AIS keeps to its budget and can be stopped, and what cannot fit is refused at once."""

import threading

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from skdbn import BernoulliRBM, BoltzmannMachine, DBNClassifier, DBNTransformer
from skdbn._backend import get_backend
from skdbn._models import log_z

from .helpers import small


@pytest.mark.parametrize(
    "model, name",
    [
        (BernoulliRBM(10**9), "n_components"),
        (BoltzmannMachine(10**6), "n_components"),
        (BernoulliRBM(n_chains=10**10), "n_chains"),
        (DBNClassifier((10**6, 10**6)), "hidden_layer_sizes"),
        (DBNClassifier(pretrainer=DBNTransformer(n_chains=10**10)), "n_chains"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_fit_is_refused(model, name, digits):
    with pytest.raises(ValueError, match=f"{name}=.* GiB"):
        model.fit(*digits)


@pytest.mark.parametrize("kind", [BernoulliRBM, DBNTransformer])
def test_a_call_that_cannot_fit_is_refused(kind, digits):
    model = small(kind).fit(digits[0])
    with pytest.raises(ValueError, match=r"n_samples=.* GiB"):
        model.sample(10**10)
    with pytest.raises(ValueError, match=r"n_chains=.* GiB"):
        model.log_partition(n_chains=10**10)


@pytest.mark.slow
def test_a_run_that_its_budget_cuts_short_says_so_and_owns_up_to_its_error(
    digits, monkeypatch, capsys
):
    monkeypatch.setattr(log_z, "_LEAST_WORK", 1e7)
    rbm = small(BernoulliRBM, n_components=22).fit(digits[0] > 8).set_params(verbose=1)
    rbm.components_ = np.random.default_rng(0).normal(0, 2, (22, 64))
    with pytest.warns(ConvergenceWarning, match="larger max_steps"):
        result = rbm.log_partition()
    assert f"for {result.n_steps} steps" in capsys.readouterr().out and result.n_steps == 10
    assert abs(result.value - rbm.log_partition(method="exact").value) < 3 * result.stderr


@pytest.mark.slow
def test_an_estimate_follows_the_last_one_where_the_weights_have_hardly_moved(digits, capsys):
    X, squares = digits[0] > 8, []
    for seed in range(4):
        rbm = small(BernoulliRBM, n_components=21, n_iter=20, verbose=1, random_state=seed).fit(X)
        for _ in range(8):
            result = rbm.partial_fit(X).log_partition()
        assert capsys.readouterr().out.count("from the last estimate") >= 6 and result.stderr < 0.25
        squares.append(
            ((result.value - rbm.log_partition(method="exact").value) / result.stderr) ** 2
        )
    assert sum(squares) < chi2.isf(0.003, df=4)


def test_ctrl_c_stops_the_jobs_of_other_threads():
    xp, running, ended = get_backend("cpu"), threading.Event(), []

    def work(number):
        if number == 0:
            running.wait(5)
            raise KeyboardInterrupt
        step = xp.replayable(lambda: threading.Event().wait(0.01))
        running.set()
        for _ in range(1000):
            step()
        ended.append(number)

    with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
        xp.map(work, range(2))
    assert not ended


def test_a_wide_model_with_weak_weights_needs_only_a_short_run():
    X = np.random.default_rng(0).random((200, 1500)) < 0.01
    rbm = BernoulliRBM(10, n_iter=2, random_state=0).fit(X)
    short = rbm.log_partition(method="ais", max_steps=1000)
    assert short.n_steps == 100
    assert abs(short.value - rbm.log_partition(method="exact").value) < 0.3
