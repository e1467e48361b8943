"""No unit, range, wild row or spelling turns a default model into a useless one."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from sklearn.utils import shuffle

from skdbn import (
    BernoulliRBM,
    DBMClassifier,
    DBNClassifier,
    DBNRegressor,
    DBNTransformer,
    DiscriminativeRBMClassifier,
    GaussianRBM,
    GenerativeDBNClassifier,
    MixedRBM,
    RBMImputer,
)

from .helpers import every_estimator, hide, small

main_classifiers = pytest.mark.parametrize("kind", [DBNClassifier, DiscriminativeRBMClassifier])
DIGITS = tuple(part[:900] for part in load_digits(return_X_y=True))


def held_out(model, X, y, n_train=600, train=None, seed=0):
    train = X[:n_train] if train is None else train
    return (
        model.set_params(random_state=seed).fit(train, y[:n_train]).score(X[n_train:], y[n_train:])
    )


@pytest.mark.slow
@main_classifiers
def test_a_flag_beside_an_income(kind):
    rng = np.random.default_rng(0)
    flag = rng.random(900) < 0.2
    assert held_out(kind(), np.column_stack([rng.uniform(2e4, 2e5, 900), flag]), flag) == 1


@pytest.mark.slow
@main_classifiers
@pytest.mark.parametrize("n_dummies", [4, 60])
def test_a_small_rate_beside_dummies(kind, n_dummies):
    rng = np.random.default_rng(0)
    rate = rng.normal(0.004, 0.001, 900)
    X = np.column_stack([np.eye(n_dummies)[rng.integers(n_dummies, size=900)], rate])
    assert held_out(kind(), X, rate > 0.004) > 0.9


@pytest.mark.parametrize("factor", [1e-5, 1 / 16, 1e5])
def test_pixels_in_any_unit_and_a_flag_among_them(factor):
    X = np.column_stack([DIGITS[0] * factor, np.arange(900) % 5 == 0])
    expected = np.column_stack([DIGITS[0] / 16, X[:, -1]])
    states = small(DBNClassifier).fit(X, DIGITS[1]).encode(X)
    assert abs(states - expected).mean() < 0.002
    assert_array_equal(states[:, -1], expected[:, -1])


def documents(n_rows=600, n_words=1500):
    rng, topics = np.random.default_rng(0), np.arange(n_rows) % 6
    common = 1 / np.arange(5, n_words + 5)
    chances = common * np.where(rng.integers(6, size=n_words) == np.arange(6)[:, None], 4, 1)
    chances /= chances.sum(axis=1, keepdims=True)
    return sparse.csr_array(rng.multinomial(rng.integers(40, 160, n_rows), chances[topics])), topics


@pytest.mark.slow
@pytest.mark.parametrize("kind", [BernoulliRBM, DBNTransformer])
def test_weighted_words_serve_about_as_well_as_binary_ones(kind):
    counts, y = documents()

    def accuracy(X):
        model = kind(64, random_state=0).fit(X[:400])
        assert not model.input_shift_.any()  # and so the rows stay sparse
        return held_out(LogisticRegression(), model.transform(X), y, 400)

    binary = accuracy(counts > 0)
    for X in TfidfTransformer().fit_transform(counts), normalize(counts, "l1"), counts:
        assert accuracy(X) > binary - 0.03 > 0.9


@pytest.mark.slow
@main_classifiers
@pytest.mark.parametrize("value, data", [(9999, "digits"), (-1e12, "wine")])
def test_a_wild_row_changes_little(kind, value, data):
    def loss_of_accuracy(seed):
        X, y = shuffle(
            *(DIGITS if data == "digits" else load_wine(return_X_y=True)), random_state=seed
        )
        n_train = 2 * len(X) // 3
        spoiled = np.vstack([np.full(X.shape[1], value), X[1:n_train]])
        clean, wild = (held_out(kind(32), X, y, n_train, train, seed) for train in (None, spoiled))
        return clean - wild

    assert np.mean([*map(loss_of_accuracy, range(2 if data == "digits" else 6))]) < 0.02


def test_a_wild_target_changes_little(wine):
    X, y = np.hsplit(np.random.default_rng(0).permutation(wine[0]), [12])
    spoiled = np.append(1e9, y[1:])
    clean, wild = (held_out(DBNRegressor(32), X, targets, 120) for targets in (y[:, 0], spoiled))
    assert wild > clean - 0.1


@pytest.mark.slow
def test_drawn_survey_answers_are_the_datas_values_in_its_proportions():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(1500, 5)).repeat(5, axis=1)
    answers = 1.0 + np.digitize(
        traits + rng.normal(size=traits.shape), [-1.5, -0.6, -0.4, 0.3, 1.2]
    )
    gappy = hide(answers, 0.1)
    drawn = RBMImputer(sample_posterior=True, random_state=0).fit_transform(gappy)[np.isnan(gappy)]
    shares = [[(cells == value).mean() for value in range(1, 7)] for cells in (drawn, answers)]
    assert sum(shares[0]) == pytest.approx(1)
    assert_allclose(*shares, atol=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("unit", [1, 1e-4])
def test_a_range_that_erases_the_rows_never_scores_best(binary, unit):
    X = unit * (16.0 * (DIGITS[0] > 8) if binary else DIGITS[0])

    def score(ends):
        model = BernoulliRBM(12, n_iter=20, input_range=ends, random_state=0)
        return model.fit(X[:600]).score(X[600:])

    erasing = [(0, 255), (0, 1), (-1000, 16), (20, 30), (0, 64)]
    assert score(None) > max(score(unit * np.array(ends)) for ends in erasing)


@pytest.mark.slow
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    kind=st.sampled_from(
        [
            DBNClassifier,
            DBNRegressor,
            DiscriminativeRBMClassifier,
            DBMClassifier,
            GenerativeDBNClassifier,
        ]
    ),
    powers=st.lists(st.integers(-6, 6), min_size=5, max_size=5),
    text=st.booleans(),
)
def test_the_units_of_a_mixed_tables_columns_do_not_matter(kind, powers, text):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=500), rng.lognormal(size=500), rng.random(500) < 0.3
    numbers = pd.DataFrame([*columns, rng.poisson(0.5, 500), rng.random(500)], dtype=float).T
    signal = (numbers / numbers.std()).sum(axis=1) + rng.normal(0, 0.3, 500)
    y = signal if kind is DBNRegressor else signal > signal.median()
    extra = {"color": rng.choice(["red", "blue"], 500)} if text else {}
    model = small(kind, n_iter=20)
    if kind is GenerativeDBNClassifier:  # it has no backpropagation to make up for two epochs
        model.set_params(pretrain_n_iter=15)
    plain, scaled = (
        held_out(model, (numbers * factors).add_prefix("x").assign(**extra), y, 350)
        for factors in (1, 10.0 ** np.array(powers))
    )
    assert plain > 0.7 and abs(scaled - plain) < 0.02


def sequences(n_rows=300):
    """Ten sites, of which the first is conserved."""
    sites = np.random.default_rng(0).choice(list("AC"), (n_rows, 10))
    return pd.DataFrame(sites).add_prefix("site").assign(site0="A")


@pytest.mark.parametrize("kind", [MixedRBM, DBNTransformer])
@pytest.mark.parametrize("site", ["site0", "site1"])
def test_an_unseen_category_scores_as_rare(kind, site):
    X = sequences()
    model = small(kind).fit(X)
    scores = np.append(model.score_samples(X), model.score_samples(X.assign(**{site: "G"})))
    assert roc_auc_score(np.arange(600) < 300, scores) > 0.99


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, MixedRBM, DBNTransformer])
@pytest.mark.parametrize("constant", [0, 7])
def test_other_values_in_a_constant_column_score_as_rare(kind, constant, wine):
    X = np.column_stack([wine[0][:, :3], np.full(178, constant)])
    model = small(kind).fit(X)
    usual, near, far = (model.score(X + np.array([0, 0, 0, step])) for step in (0, 1, 1000))
    assert usual - 3 > near > far + 3


def test_declared_categories_are_known():
    X = pd.DataFrame({"size": pd.Categorical(["S", "M"] * 20, ["S", "M", "L"])})
    for rbm in small(MixedRBM).fit(X), small(MixedRBM).partial_fit(X):
        assert rbm.categories_ == [["L", "M", "S"]]
        assert rbm.sample(given={"size": "L"})["size"].tolist() == ["L"]


@pytest.mark.parametrize(
    "fitted, later",
    [
        (["0", "1", "2", "3+"], "0\n1\n2"),
        (["0", "1", "2", "3+"], "0.0\n1.0\n2.0"),
        (["own", "Rent", "other"], "Own \n rent\nOTHER"),
        (["True", "False", "maybe"], "True\nFalse"),
    ],
)
def test_categories_match_however_a_later_file_spells_them(fitted, later):
    X = pd.DataFrame({"answer": fitted * 10})
    rbm, rows = small(MixedRBM).fit(X), pd.read_csv(io.StringIO(f"answer\n{later}"))
    assert_array_equal(rbm.encode(rows), rbm.encode(X[: len(rows)]))


def test_an_ambiguous_spelling_stays_unknown_and_a_mostly_unknown_column_is_named():
    X = pd.DataFrame({"allele": ["A", "a"] * 10})
    rbm = small(MixedRBM, column_types="categorical").fit(X)
    with pytest.warns(UserWarning, match="'allele' holds mostly values.*'A '"):
        features = rbm.transform(X.assign(allele="A "))
    assert_array_equal(features, rbm.transform(X.assign(allele=None)))


def test_given_goes_by_names():
    X = pd.DataFrame(
        {"Home": ["own", "rent"] * 20, "Age": np.arange(40.0), "Debt": np.arange(40.0) ** 2}
    )
    rbm, cells = small(MixedRBM).fit(X), {"Age": 30.0, "Home": "rent"}
    expected = rbm.sample(3, given=["rent", 30.0, None], random_state=0)
    for rows in cells, pd.Series(cells), pd.DataFrame([cells]), {"Age": [30] * 3, "Home": "Rent"}:
        assert rbm.sample(3, given=rows, random_state=0).equals(expected)
    for rows, cause in [
        ({"Home": "rnet"}, "'Home' has no category 'rnet'"),
        ({"home": "rent"}, "'home'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            rbm.sample(given=rows)


@every_estimator
def test_columns_with_integer_names_cannot_be_reordered(kind, wine):
    X = pd.DataFrame(wine[0])
    with pytest.raises(ValueError, match="same order"):
        small(kind).fit(X, wine[1]).transform(X[X.columns[::-1]])


def test_one_column_type_serves_all_columns(digits):
    assert set(small(MixedRBM, column_types="count").fit(digits[0]).column_types_) == {"count"}
