"""Train on two Dask workers of one thread each, beside one process with the same epochs."""

import tracemalloc

import dask.array as da
import numpy as np
from distributed import Client
from sklearn.base import clone

from skdbn import BernoulliRBM, DBNClassifier, DiscriminativeRBMClassifier

from .data import binary_split, grey, load
from .defaults import report, timed

REPEATS = 1
N_EPOCHS, CHUNK_ROWS = 8, 5000


def two_workers():
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def on_workers(client, X):
    """Place the chunks on the workers, so that the client keeps no copy."""
    parts = client.scatter(np.split(X, range(CHUNK_ROWS, len(X), CHUNK_ROWS)))
    shape = CHUNK_ROWS, X.shape[1]
    return da.concatenate([da.from_delayed(part, shape, X.dtype) for part in parts]).persist()


def bytes_between(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def mnist(seed, **ours):
    """Test log-likelihood in nats or error in percent, seconds, and MB between workers an epoch."""
    data, (bits, test_bits) = load("mnist"), binary_split("mnist")
    images, y = grey(data["X_train"]), data["y_train"]

    def error(model):
        return 100 * (1 - model.score(grey(data["X_test"]), data["y_test"]))

    for model, X, measure in [
        (BernoulliRBM(500, batch_size=100), bits.astype(np.float32), lambda m: m.score(test_bits)),
        (DBNClassifier((500, 500), pretrain_n_iter=0), images, error),
        (DiscriminativeRBMClassifier(500, objective="discriminative"), images, error),
    ]:
        model.set_params(n_iter=N_EPOCHS, **ours)
        local, local_seconds = timed(clone(model).fit, X, y)
        with two_workers() as client:
            rows = on_workers(client, X)
            before = bytes_between(client)
            seconds = timed(model.fit, rows, y)[1]
            moved = (bytes_between(client) - before) / N_EPOCHS / 1e6
        figures = {"one process": measure(local), "its s": local_seconds}
        yield type(model).__name__, figures | {"cluster": measure(model), "s": seconds, "MB": moved}


def client_memory(seed, **ours):
    """The peak of the client's and the scheduler's memory in MB, beside the data's."""
    data = load("mnist")
    images, y = grey(data["X_train"]), data["y_train"]
    with two_workers() as client:
        rows = on_workers(client, images)
        for model in BernoulliRBM(n_iter=1), DBNClassifier(n_iter=1, pretrain_n_iter=1):
            tracemalloc.start()
            model.set_params(**ours).fit(rows, y)
            figures = {"MB": tracemalloc.get_traced_memory()[1] / 1e6, "of": rows.nbytes / 1e6}
            tracemalloc.stop()
            yield type(model).__name__, figures


def run(names, device, n_seeds):
    report([mnist, client_memory], names, device, n_seeds)
