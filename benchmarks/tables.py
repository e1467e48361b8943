"""Predict on real tables with default settings, beside a linear model, an MLP and boosted trees."""

import time
import warnings
from collections import defaultdict

import numpy as np
from scipy.stats import gmean
from sklearn import dummy, ensemble, linear_model, metrics, neural_network
from sklearn.base import clone
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

import skdbn

from .real_tables import CLASSIFICATION, REGRESSION, half

REPEATS = 1
CLASSIFIERS = (
    "DBNClassifier",
    "DiscriminativeRBMClassifier",
    "DBMClassifier",
    "GenerativeDBNClassifier",
)
#: Variants of DBNClassifier and DBNRegressor, which run when they are named.
PRETRAINING = {
    "no-pretraining": {"pretrain_n_iter": 0},
    "autoencoder-pretraining": {"pretrainer": skdbn.StackedAutoencoder()},
}
HALVES = "tuning", "reporting"


def on_numbers(model):
    """Impute and standardize the numbers, and one-hot encode the text."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=text
    )
    return make_pipeline(columns, model)


def peers(X, labels, seed):
    import catboost

    text = X.select_dtypes(exclude="number").columns.tolist()
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    as_codes = make_column_transformer((codes, text), remainder="passthrough")
    as_strings = FunctionTransformer(lambda X: X.assign(**{c: X[c].map(str) for c in text}))
    trees = {"categorical_features": range(len(text)) if text else None, "random_state": seed}
    cats = {"cat_features": text, "random_seed": seed, "verbose": 0, "allow_writing_files": False}
    if labels:
        base, linear = dummy.DummyClassifier(), linear_model.LogisticRegression(max_iter=1000)
        mlp = neural_network.MLPClassifier(random_state=seed)
        boosted = (
            ensemble.HistGradientBoostingClassifier(**trees),
            catboost.CatBoostClassifier(**cats),
        )
    else:
        base, linear = dummy.DummyRegressor(), linear_model.RidgeCV(np.logspace(-4, 4, 17))
        mlp = neural_network.MLPRegressor(random_state=seed)
        mlp = TransformedTargetRegressor(mlp, transformer=StandardScaler())
        boosted = (
            ensemble.HistGradientBoostingRegressor(**trees),
            catboost.CatBoostRegressor(**cats),
        )
    return {
        "constant": base,
        "linear": on_numbers(linear),
        "MLP": on_numbers(mlp),
        "HistGradientBoosting": make_pipeline(as_codes, boosted[0]),
        "CatBoost": make_pipeline(as_strings, boosted[1]),
    }


def measure(model, X_train, X_test, y_train, y_test, labels):
    """Return the log loss and the AUC, or the RMSE; and the seconds of the fit."""
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    if not labels:
        return {
            "loss": metrics.root_mean_squared_error(y_test, model.predict(X_test)),
            "s": seconds,
        }
    chances = model.predict_proba(X_test).astype(float)
    chances /= chances.sum(axis=1, keepdims=True)
    scores = chances[:, 1] if chances.shape[1] == 2 else chances
    auc = metrics.roc_auc_score(y_test, scores, multi_class="ovr")
    return {"loss": metrics.log_loss(y_test, chances), "AUC": auc, "s": seconds}


def summarize(results):
    """Print each model's loss over that of the peers, as geometric means and at worst."""
    losses = {name: np.array([row["loss"] for row in rows]) for name, rows in results.items()}
    for name, rows in results.items():
        means = [p for p in ("HistGradientBoosting", "CatBoost") if p in losses]
        figures = [f"{gmean(losses[name] / losses[p]):.3f} of {p}" for p in means]
        worsts = [p for p in ("linear", "constant") if p in losses]
        figures += [f"at worst {max(losses[name] / losses[p]):.2f} of {p}" for p in worsts]
        print(
            f"  {name}:",
            *(f"{figure}," for figure in figures),
            f"{sum(r['s'] for r in rows):.0f} s",
        )


def run(names, device, n_seeds):
    """`names` may hold a half, by default 'reporting', and the models to run."""
    warnings.simplefilter("ignore")
    which = next((name for name in names if name in HALVES), "reporting")
    chosen = set(names).difference(HALVES)
    for tables, kinds in (CLASSIFICATION, CLASSIFIERS), (REGRESSION, ["DBNRegressor"]):
        results, labels = defaultdict(list), tables is CLASSIFICATION
        for table in half(tables, which):
            print(f"\n{table.package} {table.name}: {'log loss' if labels else 'RMSE'}")
            runs = defaultdict(list)
            for seed in range(n_seeds):
                data = table.split(seed, labels)
                ours = {
                    kind: getattr(skdbn, kind)(random_state=seed, device=device) for kind in kinds
                }
                for name in chosen.intersection(PRETRAINING):
                    ours[name] = clone(ours[kinds[0]]).set_params(**PRETRAINING[name])
                for name, model in (peers(data[0], labels, seed) | ours).items():
                    if name in chosen or not chosen:
                        runs[name].append(measure(model, *data, labels))
            for name, rows in runs.items():
                results[name].append({key: np.mean([row[key] for row in rows]) for key in rows[0]})
                print(
                    f"  {name}:",
                    ", ".join(f"{k} {v:.4g}" for k, v in results[name][-1].items()),
                    flush=True,
                )
        print(f"\nAll {'classification' if labels else 'regression'} tables of the {which} half")
        summarize(results)
