"""Settings for the published results. None was chosen by its result on test rows."""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from skdbn import (
    BernoulliRBM,
    ConvolutionalRBM,
    DBMClassifier,
    DBMTransformer,
    DBNAutoencoder,
    DBNClassifier,
    DBNTransformer,
    DiscriminativeRBMClassifier,
    GenerativeDBNClassifier,
    StackedAutoencoder,
)


def over_regions(features):
    """Average each filter's 10 x 10 features over 5 x 5 overlapping regions, and take the root."""
    maps = gaussian_filter(features.reshape(-1, 10, 10, 40), (0, 1.2, 1.2, 0), mode="constant")
    return np.sqrt(maps[:, ::2, ::2]).reshape(len(features), -1)


def few_labels(pretrainer):
    settings = {"batch_size": 50, "n_iter": 200, "learning_rate": 0.002, "dropout": 0.3}
    return DBNClassifier(
        (500, 500),
        unlabeled=-1,
        pretrain_n_iter=10,
        pretrainer=pretrainer,
        input_dropout=0.4,
        **settings,
    )


RECIPES = {
    "rbm-mnist": BernoulliRBM(
        500, learning_rate=0.3, batch_size=200, n_iter=150, n_gibbs_steps=3, weight_decay=4e-5
    ),
    "rbm-dna": BernoulliRBM(200, learning_rate=0.2, n_iter=600, n_gibbs_steps=3, weight_decay=4e-3),
    "rbm-mushrooms": BernoulliRBM(
        200, learning_rate=0.2, n_iter=600, n_gibbs_steps=10, weight_decay=1.5e-3
    ),
    "rbm-nips": BernoulliRBM(200, learning_rate=0.1, n_iter=300, weight_decay=0.07),
    "rbm-caltech": BernoulliRBM(
        500, learning_rate=0.05, batch_size=100, n_iter=300, n_gibbs_steps=5, weight_decay=4e-3
    ),
    "dbn-mnist": DBNClassifier(
        (1000, 1000),
        pretrain_n_iter=20,
        n_iter=80,
        learning_rate=0.003,
        weight_decay=0.02,
        dropout=0.2,
        input_dropout=0.3,
    ),
    "dbn-1000-labels": DBNClassifier(
        (1000, 1000),
        unlabeled=-1,
        pretrain_n_iter=20,
        batch_size=50,
        n_iter=200,
        learning_rate=0.002,
        dropout=0.3,
        input_dropout=0.4,
    ),
    "drbm-discriminative": DiscriminativeRBMClassifier(
        500, objective="discriminative", learning_rate=0.015, weight_decay=0.02
    ),
    "drbm-hybrid": DiscriminativeRBMClassifier(
        1500,
        n_iter=20,
        learning_rate=0.005,
        generative_weight=0.003,
        sparsity_target=0.02,
        weight_decay=0.03,
    ),
    "drbm-800-labels": DiscriminativeRBMClassifier(
        500, unlabeled=-1, n_iter=12, learning_rate=0.005, unlabeled_weight=0.03
    ),
    "dbn-up-down": GenerativeDBNClassifier(
        (500, 500, 2000),
        pretrain_n_iter=20,
        pretrain_learning_rate=("auto", "auto", 0.003),
        n_iter=20,
        generative_weight=0.03,
    ),
    "dbn-bound": DBNTransformer(
        (500, 1000),
        n_iter=80,
        batch_size=200,
        learning_rate=(0.3, 0.15),
        weight_decay=4e-5,
        n_gibbs_steps=3,
        propagate="sample",
        up_down_n_iter=10,
        up_down_learning_rate=0.0003,
    ),
    "dbm-bound": DBMTransformer(
        (500, 1000),
        pretrain_n_iter=10,
        n_iter=130,
        batch_size=200,
        learning_rate=0.3,
        weight_decay=4e-5,
        n_gibbs_steps=3,
        n_mean_field_steps=4,
    ),
    "dbm-mnist": DBMClassifier(
        (500, 1000),
        pretrain_n_iter=15,
        joint_n_iter=5,
        n_gibbs_steps=3,
        n_mean_field_steps=5,
        n_iter=70,
        learning_rate=0.003,
        weight_decay=0.02,
        dropout=0.25,
        input_dropout=0.4,
    ),
    "rbm-pretraining": few_labels(None),
    "autoencoder-pretraining": few_labels(StackedAutoencoder()),
    "no-pretraining": few_labels(None).set_params(pretrain_n_iter=0),
    "no-pretraining-all-labels": DBNClassifier((500, 500), pretrain_n_iter=0),
    "conv-mnist": make_pipeline(
        ConvolutionalRBM(40, filter_size=9, sparsity_target=0.01),
        make_union(
            FunctionTransformer(over_regions),
            ConvolutionalRBM(64, filter_size=3, n_channels=40, sparsity_target=0.02),
        ).set_params(transformer_weights={"convolutionalrbm": 1 / 3}),
        PCA(300, svd_solver="covariance_eigh"),
    ),
    "conv-fashion": ConvolutionalRBM(),
    "autoencoder-30": DBNAutoencoder((1000, 500, 250, 30), n_iter=50, learning_rate=0.003),
    "autoencoder-2": DBNAutoencoder((1000, 500, 250, 2), n_iter=40, learning_rate=0.002),
}
