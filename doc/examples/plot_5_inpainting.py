"""
Inpainting
==========

NaN marks the cells to find. ``transform`` infers them by mean-field, and ``sample`` draws them
while it holds the others.
"""

import numpy as np
from sklearn.datasets import load_digits

from skdbn import BernoulliRBM
from skdbn.plot import SamplesDisplay

X = load_digits().data
rbm = BernoulliRBM(100, random_state=0).fit(X[10:])

halves = np.where(np.arange(64) < 32, X[:10], np.nan)
inferred = np.where(np.isnan(halves), rbm.inverse_transform(rbm.transform(halves)), halves)
lines = {
    "original": X[:10],
    "given": halves,
    "inferred": inferred,
    "drawn": rbm.sample(given=halves),
}
display = SamplesDisplay(np.stack([*lines.values()]), line_names=[*lines]).plot()
display.figure_.set_size_inches(7, 2.6)
