"""Predict held-out ratings beside biases and ALS, and measure a fit on ten million of them."""

import time
import tracemalloc

import numpy as np
from scipy.sparse import csr_array

from skdbn import RBMImputer

from .real_tables import Table

REPEATS = 1
N_TRAINING = 80_000


def least_squares(ratings, rank, penalty=12, bias_penalty=4):
    """Return all cells as alternating least squares predicts them; rank 0 has only the biases."""
    sides, mean, rng = [ratings, ratings.T.tocsr()], ratings.data.mean(), np.random.default_rng(0)
    factors = [rng.normal(0, 0.1, (size, rank + 1)) for size in ratings.shape]  # the last is a bias
    ridge = np.diag([penalty] * rank + [bias_penalty])
    for own in [0, 1] * 10:
        cells, other = sides[own], factors[1 - own]
        inputs = np.c_[other[:, :-1], np.ones(len(other))]
        for row, (start, stop) in enumerate(zip(cells.indptr, cells.indptr[1:], strict=False)):
            known = cells.indices[start:stop]
            X, y = inputs[known], cells.data[start:stop] - mean - other[known, -1]
            factors[own][row] = np.linalg.solve(X.T @ X + ridge, X.T @ y)
    users, films = factors
    return (mean + users[:, :-1] @ films[:, :-1].T + users[:, -1:] + films[:, -1]).clip(0.5, 5)


def movielens(seed):
    frame = Table("dslabs", "movielens").frame().sample(frac=1, random_state=seed)
    users, films = (
        np.unique(frame[name], return_inverse=True)[1] for name in ("userId", "movieId")
    )
    stars, shape = frame["rating"].to_numpy(), (users.max() + 1, films.max() + 1)
    train, test = slice(N_TRAINING), slice(N_TRAINING, None)
    ratings = csr_array((stars[train], (users[train], films[train])), shape)
    for name, fill in {
        "biases": lambda X: least_squares(X, 0),
        "ALS of rank 20": lambda X: least_squares(X, 20),
        "RBMImputer": RBMImputer(missing_values=0, random_state=seed).fit_transform,
    }.items():
        start = time.perf_counter()
        errors = fill(ratings)[users[test], films[test]] - stars[test]
        print(
            f"{name}: RMSE {np.sqrt(np.mean(errors**2)):.4f}, {time.perf_counter() - start:.1f} s"
        )


def large(seed):
    """100,000 users each rate 100 of 20,000 films, by ten factors and noise of deviation 0.5."""
    rng, n_users, n_films = np.random.default_rng(seed), 100_000, 20_000
    users, films = rng.normal(0, 0.5, (n_users, 10)), rng.normal(0, 0.5, (n_films, 10))
    rated = rng.integers(200, size=(n_users, 100)) + 200 * np.arange(100)
    stars = np.array([films[some] @ user for user, some in zip(users, rated, strict=True)])
    stars = rng.normal(stars + 10, 0.5).ravel()
    ratings = csr_array((stars, rated.ravel(), 100 * np.arange(n_users + 1)), (n_users, n_films))
    tracemalloc.start()
    start = time.perf_counter()
    imputer = RBMImputer(missing_values=0, random_state=seed).fit(ratings)
    seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    truth = users[:100] @ films.T + 10
    left = np.var(imputer.transform(ratings[:100]) - truth) / truth.var()
    print(f"{seconds:.0f} s, {peak / 1e6:.0f} MB, {1 - left:.0%} of the true variance explained")


def run(names, device, n_seeds):
    for suite in movielens, large:
        for seed in range(n_seeds if suite.__name__ in names or not names else 0):
            suite(seed)
