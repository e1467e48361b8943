"""Draw the README's picture from MNIST. Run ``python -m doc.picture`` in a clone."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.data import load
from skdbn import BernoulliRBM
from skdbn.plot import FiltersDisplay, SamplesDisplay

mnist = load("mnist")
rbm = BernoulliRBM(500, random_state=0).fit(mnist["X_train"])
figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), layout="constrained")
FiltersDisplay.from_estimator(rbm, n_filters=36, ax=axes[0])
SamplesDisplay.from_estimator(rbm, n_samples=6, n_lines=6, random_state=0, ax=axes[1])

tops = np.where(np.arange(784) < 392, rbm.sample(6, random_state=1), np.nan)
lines = [tops, *(rbm.sample(given=tops, random_state=seed) for seed in range(5))]
SamplesDisplay(np.stack(lines)).plot(axes[2])
for ax, title in zip(axes, ["filters", "samples", "completions"], strict=True):
    ax.set_title(title)
figure.savefig(Path(__file__).with_name("mnist.png"), dpi=90, bbox_inches="tight")
