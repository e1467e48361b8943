"""
Filters and samples
===================

What the layers of a deep belief net respond to, what it draws, and how its training went.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skdbn import DBNTransformer
from skdbn.plot import FiltersDisplay, SamplesDisplay, TrainingDisplay

X = load_digits().data
dbn = DBNTransformer((96, 64), n_iter=100, random_state=0).fit(X[:1500], X_val=X[1500:])

_, axes = plt.subplots(1, 2, figsize=(7, 3.6), layout="constrained")
for layer, ax in enumerate(axes):
    FiltersDisplay.from_estimator(dbn, layer=layer, n_filters=36, ax=ax)
    ax.set_title(f"layer {layer}")

# %%
# Binary units draw each pixel as black or white. A reconstruction shows the means.
_, axes = plt.subplots(1, 3, figsize=(11, 2.8), layout="constrained")
for kind, ax in zip(["samples", "chain", "reconstructions"], axes, strict=True):
    SamplesDisplay.from_estimator(dbn, X[1500:], kind=kind, n_samples=6, random_state=0, ax=ax)
    ax.set_title(kind)

# %%
display = TrainingDisplay.from_estimator(dbn)
