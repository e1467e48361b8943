"""
Denoising autoencoders
======================

An autoencoder that has learned to restore digits from some of their pixels cleans up new ones.
"""

import numpy as np
from sklearn.datasets import load_digits

from skdbn import StackedAutoencoder
from skdbn.plot import SamplesDisplay

X = load_digits().data
stack = StackedAutoencoder(128, corruption=0.3, random_state=0).fit(X[10:])
corrupted = X[:10] * (np.random.default_rng(0).random((10, 64)) > 0.3)
lines = np.stack([X[:10], corrupted, stack.inverse_transform(stack.transform(corrupted))])
_ = SamplesDisplay(lines, line_names=["original", "corrupted", "restored"]).plot()
