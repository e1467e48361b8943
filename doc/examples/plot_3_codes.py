"""
Two-dimensional codes beside PCA
================================

A deep autoencoder keeps more of each digit in two numbers than a linear projection can.
Neither sees the labels.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skdbn import DBNAutoencoder
from skdbn.plot import CodesDisplay

X, y = load_digits(return_X_y=True)
_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for model, ax in zip([PCA(2), DBNAutoencoder((128, 64, 2), random_state=0)], axes, strict=True):
    display = CodesDisplay.from_estimator(model.fit(X), X, y, ax=ax)
    accuracy = cross_val_score(KNeighborsClassifier(), display.codes, y).mean()
    ax.set_title(f"{type(model).__name__}: {accuracy:.0%} by nearest neighbors")
