"""Draw rows for real tables, and see how well boosted trees tell them from held-out rows."""

import time
from collections import defaultdict

import numpy as np
from scipy.special import ndtr, ndtri
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

from skdbn import MixedRBM

from .real_tables import MIXED, chosen_tables

REPEATS = 1
MOST_ROWS = 6000


class GaussianCopula:
    """Normal scores with a full covariance; each column's values come back by their ranks."""

    def fit(self, frame):
        ranks = frame.sample(frac=1, random_state=0).rank(method="first")
        self.correlations = np.corrcoef(ndtri(ranks.to_numpy(float) / (len(frame) + 1)).T)
        self.sorted = frame.apply(lambda column: column.sort_values(ignore_index=True))
        return self

    def sample(self, n_samples):
        rng, columns = np.random.default_rng(0), self.sorted.items()
        scores = rng.multivariate_normal(0 * self.correlations[0], self.correlations, n_samples)
        ranks = (ndtr(scores) * len(self.sorted)).astype(int).clip(max=len(self.sorted) - 1)
        pairs = zip(columns, ranks.T, strict=True)
        return type(self.sorted)({name: column.array[at] for (name, column), at in pairs})


def detection(real, drawn):
    """Return the cross-validated AUC; 0.5 if the rows cannot be told apart."""
    import pandas as pd

    both = pd.concat([real, drawn], ignore_index=True)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    labels, folds = (
        np.arange(len(both)) < len(real),
        StratifiedKFold(3, shuffle=True, random_state=0),
    )
    trees = HistGradientBoostingClassifier(random_state=0)
    return cross_val_score(trees, both, labels, cv=folds, scoring="roc_auc").mean()


def copies(rows, train):
    """Return the percentage of rows that equal a training row."""
    return 100 * len(rows.merge(train.drop_duplicates())) / len(rows)


def impossible(rows, train):
    """Count the rows with a negative or a fraction in a column of numbers that had none."""
    known = train.select_dtypes("number")
    numbers = rows[known.columns]
    negative, fractional = (
        (numbers < 0) & (known >= 0).all(),
        (numbers % 1 > 0) & (known % 1 == 0).all(),
    )
    return (negative | fractional).any(axis=1).sum()


def measure(model, train, test):
    start = time.perf_counter()
    model.fit(train)
    seconds, drawn = time.perf_counter() - start, model.sample(len(test))
    return {
        "AUC": detection(test, drawn),
        "impossible rows": impossible(drawn, train),
        "% copies": copies(drawn, train),
        "s to fit": seconds,
    }


def run(names, device, n_seeds):
    """`names` may hold a half, by default 'reporting', or tables."""
    areas = defaultdict(list)
    for table in chosen_tables(MIXED, names):
        for seed in range(n_seeds):
            rows = table.complete_rows(MOST_ROWS)
            train, test = train_test_split(rows, test_size=0.3, random_state=seed)
            print(
                f"{table.package} {table.name}: {copies(test, train):.1f} % copies among held-out"
            )
            for model in MixedRBM(random_state=seed, device=device), GaussianCopula():
                figures = measure(model, train, test)
                areas[name := type(model).__name__].append(figures["AUC"])
                print(
                    f"  {name}:", ", ".join(f"{v:.3g} {k}" for k, v in figures.items()), flush=True
                )
    print("Mean AUC:", ", ".join(f"{k} {np.mean(v):.3f}" for k, v in areas.items()))
