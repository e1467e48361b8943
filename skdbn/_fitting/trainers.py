"""Who trains: one trainer, replicas in threads, or replicas on a cluster."""

from .._core.learning.replicas import Replication, ThreadReplicas
from .._core.learning.training import Pace, Problem, Trainer
from .cluster import ClusterReplicas
from .run import Run

type AnyTrainer = Trainer | ThreadReplicas | ClusterReplicas

# In smaller jobs, Python's lock and the averaging cost more than a second thread gains.
_LEAST_WEIGHTS, _LEAST_BATCH, _LEAST_BATCHES = 200_000, 100, 64
#: The rows of each batch that a replica on a cluster gets.
CLUSTER_SHARE = 50


def trainer_for(problem: Problem, pace: Pace, run: Run, threads: bool = True) -> AnyTrainer:
    """Choose by the job alone, so that a seed gives one result on any number of cores."""
    if remote := run.rows.remote:
        count = min(max(pace.batch_size // CLUSTER_SHARE, 1), remote.chunks.n_chunks)
        return ClusterReplicas(run.xp, Replication(problem, pace, count))
    if threads and _repays_threads(problem, pace, run):
        return ThreadReplicas(run.xp, Replication(problem, pace, 2, pace.optimizer.batches_at_once))
    trainer = Trainer(problem.objective(run.xp, problem.start.pack(run.xp), 1), pace)
    if run.online and run.earlier.checkpoint:
        trainer.resume(run.earlier.checkpoint)
    return trainer


def _repays_threads(problem: Problem, pace: Pace, run: Run) -> bool:
    rows, n_weights = run.rows, sum(weights.size for weights in problem.start.weights)
    if run.online or rows.sparse or rows.random or not run.xp.has_threads:
        return False
    is_long = rows.n_rows >= _LEAST_BATCHES * pace.batch_size
    return is_long and n_weights >= _LEAST_WEIGHTS and pace.batch_size >= _LEAST_BATCH
