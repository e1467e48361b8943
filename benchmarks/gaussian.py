"""Held-out log-densities of GaussianRBM in nats, beside Gaussians, their mixtures and the truth."""

import time

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn import datasets
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split

from skdbn import GaussianRBM

from .real_tables import NUMERIC, chosen_tables

REPEATS = 1


def factors(rng, n_rows, n_columns, n_factors):
    loadings = rng.normal(size=(n_factors, n_columns))
    return rng.normal(size=(n_rows, n_factors)) @ loadings + rng.normal(size=(n_rows, n_columns))


def clusters(rng, centers):
    """Return rows around the centers, in columns of different units, and their log-density."""
    units = 10 ** rng.uniform(-2, 2, centers.shape[1])
    rows = rng.normal(centers[rng.integers(len(centers), size=3000)])
    truth = logsumexp(norm.logpdf(rows[:, None], centers).sum(axis=2), axis=1, b=1 / len(centers))
    return rows * units, truth - np.log(units).sum()


def data_sets(names):
    """Yield each name with the rows and, where it is known, their true log-density."""
    tuning = "tuning" in names
    rng, angles = np.random.default_rng(int(tuning)), np.arange(8) * np.pi / 4
    for table in chosen_tables(NUMERIC, names):
        yield table.name, table.complete_rows(6000).select_dtypes("number").to_numpy(float), None
    for name in ["diabetes"] if tuning else ["iris", "wine", "breast_cancer"]:
        yield name, getattr(datasets, f"load_{name}")(return_X_y=True)[0], None
    yield "100 x 20, independent", factors(rng, 143, 20, 0), None
    yield "150 x 50, five factors", factors(rng, 215, 50, 5), None
    yield "ring of eight clusters", *clusters(rng, 10 * np.c_[np.cos(angles), np.sin(angles)])
    yield "four clusters, 2 columns", *clusters(rng, rng.normal(0, 12, (4, 2)))
    yield "five clusters, 30 columns", *clusters(rng, rng.normal(0, 4, (5, 30)))


def run(names, device, n_seeds):
    """`names` may hold a half, by default 'reporting'."""
    for name, X, truth in data_sets(names):
        for seed in range(n_seeds):
            train, test = train_test_split(np.arange(len(X)), test_size=0.3, random_state=seed)
            mixtures = [GaussianMixture(n, random_state=seed).fit(X[train]) for n in range(1, 11)]
            start = time.perf_counter()
            models = {
                "GaussianRBM": GaussianRBM(random_state=seed, device=device).fit(X[train]),
                "full": mixtures[0],
                "diagonal": GaussianMixture(covariance_type="diag").fit(X[train]),
            }
            seconds = time.perf_counter() - start
            models["mixture by BIC"] = min(mixtures, key=lambda model: model.bic(X[train]))
            scores = {label: model.score(X[test]) for label, model in models.items()}
            scores |= {} if truth is None else {"truth": truth[test].mean()}
            figures = ", ".join(f"{label} {score:.2f}" for label, score in scores.items())
            print(
                f"{name}: {figures}; {models['GaussianRBM'].n_iter_} epochs, {seconds:.1f} s",
                flush=True,
            )
