"""Hide cells at random, and measure how well each imputer finds them again."""

import time
import warnings
from collections import defaultdict

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

from skdbn import RBMImputer

from .data import grey, load, real_table
from .real_tables import MIXED, chosen_tables

REPEATS = 2
TABLES = ("penguins", "anes96", "fair", "breast_cancer")
FOREST = "with random forests"


def peers(seed):
    forest = RandomForestRegressor(random_state=seed, n_jobs=-1)
    return {
        "SimpleImputer": SimpleImputer(),
        "KNNImputer": KNNImputer(),
        "IterativeImputer": IterativeImputer(random_state=seed),
        FOREST: IterativeImputer(forest, random_state=seed),
    }


def through_numbers(imputer, table):
    """Impute with standardized numbers and one-hot text, which scikit-learn's imputers need."""
    import pandas as pd

    numbers, text = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    groups = {
        name: pd.get_dummies(column, dtype=float).mask(column.isna(), axis=0)
        for name, column in text.items()
    }
    coded = np.hstack([(numbers - numbers.mean()) / numbers.std(), *groups.values()])
    stops = np.cumsum([part.shape[1] for part in [numbers, *groups.values()]])
    filled, *scores = np.split(imputer.fit_transform(coded), stops[:-1], axis=1)
    result = pd.DataFrame(filled, columns=numbers.columns) * numbers.std() + numbers.mean()
    for (name, group), score in zip(groups.items(), scores, strict=True):
        result[name] = group.columns[score.argmax(axis=1)]
    return result


def errors(filled, truth, hidden):
    """Return the RMSE of the hidden numbers in deviations, and the share of wrong categories."""
    numbers, text = truth.select_dtypes("number"), truth.select_dtypes(exclude="number")
    distances = ((filled[numbers.columns] - numbers) / numbers.std())[hidden]
    result = {"RMSE": np.sqrt(np.nanmean(distances.to_numpy(float) ** 2))}
    if text.size:
        wrong = (filled[text.columns] != text).to_numpy()[hidden[text.columns].to_numpy()]
        result["% wrong categories"] = 100 * wrong.mean()
    return result


def table(truth, device, n_masks, forests):
    results = defaultdict(list)
    for seed in range(n_masks):
        hidden = truth.notna() & (np.random.default_rng(seed).random(truth.shape) < 0.2)
        ours = RBMImputer(random_state=seed, device=device).set_output(transform="pandas")
        for label, imputer in {"RBMImputer": ours, **peers(seed)}.items():
            if label == FOREST and not forests:
                continue
            start, gappy = time.perf_counter(), truth.mask(hidden)
            filled = (
                ours.fit_transform(gappy) if imputer is ours else through_numbers(imputer, gappy)
            )
            results[label].append(
                errors(filled, truth, hidden) | {"s": time.perf_counter() - start}
            )
    return {
        label: {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        for label, runs in results.items()
    }


def mnist(device):
    """Half of all pixels are missing, in the training images too."""
    rng, data = np.random.default_rng(0), load("mnist")
    train, test = grey(data["X_train"]), grey(data["X_test"])
    gappy = [np.where(rng.random(X.shape, np.float32) < 0.5, np.nan, X) for X in (train, test)]
    results = {}
    for imputer in RBMImputer(random_state=0, device=device), SimpleImputer():
        start = time.perf_counter()
        squares = (imputer.fit(gappy[0]).transform(gappy[1]) - test)[np.isnan(gappy[1])] ** 2
        results[type(imputer).__name__] = {"MSE": squares.mean(), "s": time.perf_counter() - start}
    return results


def run(names, device, n_masks):
    """`names` may hold a half, tables, 'mnist', and 'forests' for the slowest peer."""
    warnings.filterwarnings("ignore", module="sklearn")
    tables = {table.name: table.complete_rows(6000) for table in chosen_tables(MIXED, names)}
    tables |= {} if "tuning" in names else {name: real_table(name) for name in TABLES}
    for name in [name for name in [*tables, "mnist"] if name in names] or tables:
        results = (
            mnist(device)
            if name == "mnist"
            else table(tables[name], device, n_masks, "forests" in names)
        )
        for label, figures in results.items():
            print(
                f"{name}, {label}:",
                ", ".join(f"{v:.4g} {k}" for k, v in figures.items()),
                flush=True,
            )
