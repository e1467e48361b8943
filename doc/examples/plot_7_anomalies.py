"""
Anomaly scores
==============

An RBM learns the digits 0 to 4, and finds the others unlikely. To rank rows, ``-free_energy``
is enough: it differs from ``score_samples`` by the constant log Z.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skdbn import BernoulliRBM

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X > 7, y, random_state=0)
scores = BernoulliRBM(64, random_state=0).fit(X_train[y_train < 5]).score_samples(X_test)

_, ax = plt.subplots(figsize=(5.5, 3.5), layout="constrained")
ax.hist([scores[y_test < 5], scores[y_test >= 5]], bins=25, label=["digits 0 to 4", "5 to 9"])
ax.set(xlabel="log-likelihood in nats", title=f"ROC AUC {roc_auc_score(y_test < 5, scores):.2f}")
legend = ax.legend()
