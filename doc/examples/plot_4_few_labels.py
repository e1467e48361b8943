"""
Learning from few labels
========================

Pretraining sees all rows, and fine-tuning only those with a label. On these small images the gain
is slight, except with one label for each class; on MNIST it is larger. Each point is a mean over
three draws of the labeled rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import train_test_split

from skdbn import DBNClassifier, DBNTransformer

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
stack = DBNTransformer((128, 128), n_iter=100, random_state=0).fit(X)
models = {
    "pretrained": DBNClassifier(pretrainer=FrozenEstimator(stack)),
    "from random weights": DBNClassifier((128, 128), pretrain_n_iter=0),
}


def accuracy(model, n_labels, seed):
    kept, _ = train_test_split(
        np.arange(len(y)), train_size=n_labels, stratify=y, random_state=seed
    )
    few = np.where(np.isin(np.arange(len(y)), kept), y, -1)
    model.set_params(unlabeled=-1, n_iter=100, random_state=seed)
    return model.fit(X, few).score(X_test, y_test)


counts = [10, 20, 50, 100, 200]
_, ax = plt.subplots(figsize=(5, 3.5), layout="constrained")
for name, model in models.items():
    means = [np.mean([accuracy(model, count, seed) for seed in range(3)]) for count in counts]
    ax.plot(counts, means, marker="o", label=name)
ax.set(xlabel="labeled rows", ylabel="test accuracy")
legend = ax.legend()
