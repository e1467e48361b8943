"""Time skdbn beside its peers on the same work, with MNIST as data."""

import multiprocessing
import statistics
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import numpy as np

from . import contenders as c
from .data import load

N_PIXELS, N_GREY = 784, 333
REPEATS = 3


class Case(NamedTuple):
    contenders: list  # skdbn first
    settings: dict
    multiply_adds: int  # in the matrix products that the job cannot do without
    grey: bool = False  # the middle N_GREY pixels as they are, in place of all as bits


def cases(device):
    """Return the cases by name, and the number of rows. A GPU gets longer jobs."""
    n_rows, n_epochs, n_steps = (20_000, 3, 500) if device == "cpu" else (60_000, 10, 2000)
    seen = n_rows * n_epochs
    host_only = [c.sklearn_rbm, c.sklearn_rbm_float64, c.sklearn_net]
    rbms = [
        c.skdbn_rbm,
        c.sklearn_rbm,
        c.sklearn_rbm_float64,
        c.learnergy_rbm,
        c.rbms_rbm,
        c.torch_rbm,
    ]
    shapes = [(256, 10), (500, 100), (2000, 256)] if device == "cpu" else [(500, 100), (4096, 2048)]
    n_chains = 200 if device == "cpu" else 2000
    chains = {"n_hidden": 500, "n_chains": n_chains, "n_steps": n_steps}
    chain_work = 2 * N_PIXELS * 500 * n_chains * n_steps
    table = {
        f"rbm-{n_hidden}-{batch_size}": Case(
            rbms,
            {"n_hidden": n_hidden, "batch_size": batch_size, "n_epochs": n_epochs},
            5 * N_PIXELS * n_hidden * seen,
        )
        for n_hidden, batch_size in shapes
    } | {
        "rbm-grey": Case(
            rbms,
            {"n_hidden": 900, "batch_size": 64, "n_epochs": n_epochs},
            5 * N_GREY * 900 * seen,
            grey=True,
        ),
        "fine-tuning": Case(
            [c.skdbn_net, c.sklearn_net, c.torch_net],
            {"sizes": (500, 500), "batch_size": 200, "n_epochs": n_epochs},
            (2 * N_PIXELS + 3 * 510) * 500 * seen,
        ),
        "discriminative": Case(
            [c.skdbn_drbm, c.learnergy_drbm],
            {"n_hidden": 500, "batch_size": 100, "n_epochs": n_epochs},
            2 * N_PIXELS * 500 * seen,
        ),
        "dbm": Case(
            [c.skdbn_dbm, c.torch_dbm],
            {"sizes": (500, 1000), "batch_size": 100, "n_mean_field_steps": 10, "n_gibbs_steps": 5},
            (13 * N_PIXELS + 32 * 1000) * 500 * n_rows,
        ),
        **{
            f"conv-{n_filters}-{size}": Case(
                [c.skdbn_conv, c.learnergy_conv],
                {"n_filters": n_filters, "filter_size": size, "batch_size": 32},
                5 * n_filters * (size * (29 - size)) ** 2 * n_rows,
            )
            for n_filters, size in [(32, 7), (40, 12)]
        },
        "gibbs": Case([c.skdbn_gibbs, c.rbms_gibbs, c.torch_gibbs], chains, chain_work),
        "ais": Case([c.skdbn_ais, c.rbms_ais, c.torch_ais], chains, chain_work),
    }
    if device != "cpu":
        table = {
            name: case._replace(contenders=[f for f in case.contenders if f not in host_only])
            for name, case in table.items()
        }
    return table, n_rows


@cache
def _data(n_rows, grey=False):
    mnist = load("mnist")
    X = mnist["X_train"][:n_rows]
    X = X[:, (N_PIXELS - N_GREY) // 2 :][:, :N_GREY] / 255 if grey else X > 127
    return X.astype(np.float32), mnist["y_train"][:n_rows]


def _time(contender, n_rows, device, settings, grey=False):
    X, y = _data(n_rows, grey)
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        contender(X, y, device, **settings)
        return time.perf_counter() - start


def peak_rate(device, dtype="float32"):
    """Return the multiply-adds per second of a large product, at training's precision."""
    from skdbn._backend import get_backend

    xp, size = get_backend(device, dtype), 2048 if device == "cpu" else 16384
    a = xp.normal(size, size)
    with xp.training():
        return size**3 / min(timeit.repeat(lambda: float((a @ a)[0, 0]), number=1, repeat=10))


def _process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run(names, device, n_rounds):
    """Print each contender's median time, after a short run that warms its process."""
    table, n_rows = cases(device)
    with _process() as process:
        peak = process.submit(peak_rate, device).result()
    print(f"{device}: large matrix products run at {2 * peak / 1e9:,.0f} GFLOP/s")
    for name in names or table:
        case = table[name]
        with ExitStack() as stack:
            processes = {f: stack.enter_context(_process()) for f in case.contenders}
            for contender, process in processes.items():
                process.submit(_time, contender, 2048, device, case.settings, case.grey).result()
            times = {contender: [] for contender in processes}
            for _ in range(n_rounds):
                for contender, process in processes.items():
                    time.sleep(0.3)  # until the last contender's threads stop spinning
                    job = process.submit(_time, contender, n_rows, device, case.settings, case.grey)
                    times[contender].append(job.result())
        medians = {f.__name__: statistics.median(seconds) for f, seconds in times.items()}
        ours, *peers = medians.values()
        limit = case.multiply_adds / peak
        print(f"\n{name}: {min(peers) / ours:.2f}x the fastest peer", end="")
        print(f" (the matrix products alone would be {min(peers) / limit:.2f}x)")
        for contender, seconds in medians.items():
            print(
                f"  {contender:20} {seconds:7.3f} s {seconds / ours:6.2f}x our time "
                f"{limit / seconds:5.0%} of the limit",
                flush=True,
            )
