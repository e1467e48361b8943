"""Settings for the published results, chosen on validation rows."""

from skdbn import (
    BernoulliRBM,
    DBNAutoencoder,
    DBNClassifier,
    DBNTransformer,
    DiscriminativeRBMClassifier,
    GenerativeDBNClassifier,
)

RECIPES = {
    "rbm-mnist": BernoulliRBM(
        500, learning_rate=0.3, batch_size=200, n_iter=150, n_gibbs_steps=3, weight_decay=4e-5
    ),
    "rbm-dna": BernoulliRBM(200, learning_rate=0.2, n_iter=600, n_gibbs_steps=3, weight_decay=4e-3),
    "rbm-mushrooms": BernoulliRBM(
        200, learning_rate=0.2, n_iter=600, n_gibbs_steps=10, weight_decay=1.5e-3
    ),
    "rbm-nips": BernoulliRBM(200, learning_rate=0.1, n_iter=100, weight_decay=0.045),
    "rbm-caltech": BernoulliRBM(
        500, learning_rate=0.1, batch_size=100, n_iter=300, n_gibbs_steps=3, weight_decay=1e-3
    ),
    "dbn-mnist": DBNClassifier(
        (1000, 1000), pretrain_n_iter=10, n_iter=40, learning_rate=0.004, input_dropout=0.25
    ),
    "dbn-1000-labels": DBNClassifier(
        (1000, 1000),
        unlabeled=-1,
        pretrain_n_iter=10,
        n_iter=100,
        learning_rate=0.001,
        dropout=0.3,
        input_dropout=0.3,
    ),
    "drbm-discriminative": DiscriminativeRBMClassifier(500, objective="discriminative"),
    "drbm-hybrid": DiscriminativeRBMClassifier(1500, n_iter=15, generative_weight=0.03),
    "drbm-800-labels": DiscriminativeRBMClassifier(500, unlabeled=-1, n_iter=10),
    "dbn-up-down": GenerativeDBNClassifier((500, 500, 2000), pretrain_n_iter=10, n_iter=5),
    "dbn-bound": DBNTransformer(
        (500, 1000), n_iter=40, learning_rate=0.25, n_gibbs_steps=2, propagate="sample"
    ),
    "autoencoder-30": DBNAutoencoder((1000, 500, 250, 30), n_iter=60, learning_rate=0.002),
    "autoencoder-2": DBNAutoencoder((1000, 500, 250, 2), n_iter=20, learning_rate=0.002),
}
