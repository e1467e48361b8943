"""Train a recipe, and print its result on the test rows beside the published one."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skdbn import BernoulliRBM

from .data import binary_split, grey, load
from .recipes import RECIPES

REPEATS = 1


def fit(model, *data):
    """Fit, and return the time that it took."""
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(*data)
    return {"seconds": time.perf_counter() - start, "CPU seconds": time.process_time() - cpu_start}


def likelihood(name, model):
    train, test = binary_split(name)
    cost = fit(model, grey(load(name)["X_train"]) if name == "mnist" else train)
    log_z = model.log_partition(max_steps=30_000)
    score = model.score(test)
    return {"nats": score, "by reverse AIS": score + log_z.value - log_z.reverse, **cost}


def error(model, labels_per_class=None):
    mnist = load("mnist")
    X, y = grey(mnist["X_train"]), mnist["y_train"].astype(int)
    if labels_per_class:
        rng = np.random.default_rng(model.random_state)
        for digit in range(10):
            y[rng.permutation(np.flatnonzero(y == digit))[labels_per_class:]] = -1

    cost = fit(model, X, y)
    result = {"% error": 100 * (1 - model.score(grey(mnist["X_test"]), mnist["y_test"])), **cost}
    if hasattr(model, "generative_rbms_"):
        judge = MLPClassifier(300, early_stopping=True, n_iter_no_change=2, random_state=0).fit(
            X, y
        )
        wanted = np.arange(1000) % 10
        result["% of drawn digits recognized"] = 100 * judge.score(model.sample(y=wanted), wanted)
    return result


def reconstruction(model):
    mnist = load("mnist")
    cost = fit(model, grey(mnist["X_train"]))
    return {"squared error per image": -model.score(grey(mnist["X_test"])), **cost}


def neighbors(model):
    mnist = load("mnist")
    train, test = grey(mnist["X_train"]), grey(mnist["X_test"])
    cost = fit(model, train)
    judge = KNeighborsClassifier(5).fit(model.transform(train), mnist["y_train"])
    return {"% 5-NN accuracy": 100 * judge.score(model.transform(test), mnist["y_test"]), **cost}


def with_all(model, **settings):
    """Return a clone with some parameters set in every estimator inside it."""
    ours = [n for n in model.get_params() if "pretrainer__" not in n]
    return clone(model).set_params(
        **{n: settings[k] for n in ours if (k := n.split("__")[-1]) in settings}
    )


def under_an_svm(model):
    """Learn features without labels, and classify them with all labels and with 100 a digit."""
    mnist, result = load("mnist"), {}
    X, y = grey(mnist["X_train"]), mnist["y_train"]
    shuffled = np.random.default_rng(0).permutation(len(y))
    few = np.concatenate([shuffled[y[shuffled] == digit][:100] for digit in range(10)])
    for label, pipeline in {"": model, " by random filters": with_all(model, n_iter=0)}.items():
        start = time.perf_counter()
        train, test = pipeline.fit_transform(X), pipeline.transform(grey(mnist["X_test"]))
        svm = SVC(C=30, gamma=0.5 / train.var(axis=0).sum(), cache_size=2000)
        for rows, labels in (slice(None), ""), (few, " with 1,000 labels"):
            accuracy = svm.fit(train[rows], y[rows]).score(test, mnist["y_test"])
            result[f"% error{labels}{label}"] = 100 * (1 - accuracy)
        result[f"seconds{label}"] = time.perf_counter() - start
    return result


def beside_an_rbm(model):
    """Classify Fashion-MNIST's features by logistic regression."""
    fashion, result = load("fashion_mnist"), {}
    for rbm in model, BernoulliRBM(random_state=model.random_state, device=model.device):
        pipeline = make_pipeline(rbm, LogisticRegression(max_iter=200))
        pipeline.fit(fashion["X_train"], fashion["y_train"])
        accuracy = pipeline.score(fashion["X_test"], fashion["y_test"])
        result[f"% error by {type(rbm).__name__}"] = 100 * (1 - accuracy)
    return result


class Paper(NamedTuple):
    measure: Callable
    published: str


PAPERS = {
    "rbm-mnist": Paper(partial(likelihood, "mnist"), "-84.6 (Grosse and Salakhutdinov 2015)"),
    "rbm-dna": Paper(partial(likelihood, "dna"), "-90.15 (Melchior et al. 2016)"),
    "rbm-mushrooms": Paper(partial(likelihood, "mushrooms"), "-13.17 (Melchior et al. 2016)"),
    "rbm-nips": Paper(partial(likelihood, "nips"), "-270.70 (Melchior et al. 2016)"),
    "rbm-caltech": Paper(partial(likelihood, "caltech_silhouettes"), "-114.75 (Cho et al.)"),
    "dbn-mnist": Paper(error, "1.18, and 0.92 with dropout (Srivastava et al. 2014)"),
    "dbn-1000-labels": Paper(
        partial(error, labels_per_class=100), "6.35 (yell/boltzmann-machines)"
    ),
    "drbm-discriminative": Paper(error, "1.81 (Larochelle et al. 2012)"),
    "drbm-hybrid": Paper(error, "1.28, and 1.16 when sparse (Larochelle et al. 2012)"),
    "drbm-800-labels": Paper(partial(error, labels_per_class=80), "8.04 (Larochelle et al. 2012)"),
    "dbn-up-down": Paper(error, "1.25 (Hinton, Osindero and Teh 2006)"),
    "dbn-bound": Paper(partial(likelihood, "mnist"), "-85.97 (Salakhutdinov and Murray 2008)"),
    "dbm-bound": Paper(partial(likelihood, "mnist"), "-84.62 (Salakhutdinov and Hinton 2009)"),
    "dbm-mnist": Paper(error, "0.95 (Salakhutdinov and Hinton 2009); 0.79 with dropout"),
    "rbm-pretraining": Paper(partial(error, labels_per_class=100), "no figure"),
    "autoencoder-pretraining": Paper(partial(error, labels_per_class=100), "no figure"),
    "no-pretraining": Paper(partial(error, labels_per_class=100), "no figure"),
    "no-pretraining-all-labels": Paper(error, "no figure"),
    "conv-mnist": Paper(under_an_svm, "see Lee, Grosse, Ranganath and Ng 2009"),
    "conv-fashion": Paper(beside_an_rbm, "no figure"),
    "autoencoder-30": Paper(reconstruction, "3.00 (Hinton and Salakhutdinov 2006)"),
    "autoencoder-2": Paper(neighbors, "no figure (Hinton and Salakhutdinov 2006)"),
}


def run(names, device, n_seeds):
    for name in names or RECIPES:
        print(f"{name}; published: {PAPERS[name].published}", flush=True)
        for seed in range(n_seeds):
            result = PAPERS[name].measure(with_all(RECIPES[name], random_state=seed, device=device))
            print(
                f"  seed {seed}:", ", ".join(f"{v:.2f} {k}" for k, v in result.items()), flush=True
            )
