"""Columns that are ordinal, whole, bounded, skewed or often zero."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from skdbn import MixedRBM, RBMImputer
from skdbn._data.bins import Bins

from .helpers import hide, small


def survey(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    wealth = rng.normal(size=n_rows)
    return pd.DataFrame(
        {
            "stars": (rng.normal(wealth, 0.5) + 3).round().clip(1, 5),
            "visits": rng.poisson(np.exp(2 + wealth / 2)).astype(float),
            "debt": rng.lognormal(wealth) * (rng.random(n_rows) < 0.4),
            "share": rng.beta(0.5, 2, n_rows),
            "height": rng.normal(wealth),
            "owner": np.where(wealth > 0, "yes", "no"),
        }
    )


TABLE = survey(1500)


@pytest.mark.parametrize("name", ["stars", "visits", "debt", "share"])
def test_each_bin_holds_a_whole_distribution_and_draws_from_it(name):
    cells = TABLE[name].to_numpy()
    bins = Bins.of(cells, ordinal=name == "stars")
    if bins.whole:
        nodes, widths = np.arange(cells.min(), cells.max() + 1), 1
    else:
        widths = np.where(np.isnan(bins.points), np.diff(bins.edges), 1)
        nodes = (bins.edges[1:] + bins.edges[:-1]) / 2
    masses = np.exp(bins.log_likelihoods(nodes)) * widths
    assert_allclose(np.bincount(bins.codes(nodes).astype(int), masses), 1, atol=0.02)
    drawn = bins.draw(codes := bins.codes(cells).repeat(20), np.random.default_rng(0))
    assert (bins.codes(drawn) == codes).all()
    assert stats.ks_2samp(drawn, cells).statistic < 0.01


def test_scores_of_whole_numbers_sum_to_one():
    table = TABLE[["stars", "visits"]].clip(upper=15)
    grid = pd.DataFrame(itertools.product(range(1, 6), range(16)), columns=table.columns)
    assert_allclose(np.exp(small(MixedRBM).fit(table).score_samples(grid)).sum(), 1, atol=1e-6)


def test_samples_are_possible_new_and_like_the_data():
    rbm = MixedRBM(32, n_iter=40, random_state=0).fit(TABLE)
    assert rbm.column_types_ == ["ordinal", *["binned"] * 3, "real", "categorical"]
    drawn = rbm.sample(1500, n_steps=50)
    assert set(drawn["stars"]) == {1, 2, 3, 4, 5} and (drawn["visits"] % 1 == 0).all()
    assert drawn["share"].between(0, 1).all() and (drawn["debt"] >= 0).all()
    assert not drawn["share"].isin(TABLE["share"]).any()
    assert abs((drawn["debt"] == 0).mean() - 0.6) < 0.05
    ranks = [t.corr("spearman", numeric_only=True) for t in (drawn, TABLE)]
    assert_allclose(*ranks, atol=0.12)
    assert rbm.score_samples(TABLE[:1].assign(visits=500.0)) < rbm.score_samples(TABLE).min()


def test_a_spread_that_grows_with_another_column():
    rng = np.random.default_rng(0)
    rows = np.column_stack([x := rng.uniform(1, 5, 2000), rng.normal(2 * x, 0.4 * x)])
    rbm = MixedRBM(32, n_iter=60, random_state=0).fit(rows)
    for given in 1.5, 4.5:
        drawn = rbm.sample(1000, given=[given, np.nan], n_steps=50)[:, 1]
        assert_allclose(drawn.std(), 0.4 * given, rtol=0.2)


def test_a_default_model_copies_no_random_rows():
    rows = pd.DataFrame(np.random.default_rng(0).choice(list("abcd"), (50, 12))).add_prefix("x")
    assert rows.merge(MixedRBM(random_state=0).fit(rows).sample(200, n_steps=50)).empty


@pytest.mark.parametrize("kind", [MixedRBM, RBMImputer])
@pytest.mark.parametrize("column", ["stars", "owner"])
def test_column_proba_is_the_conditional_of_the_scores(kind, column):
    model, rows = small(kind).fit(hide(TABLE, 0.05)), TABLE[:9]
    values = model.categories_[TABLE.columns.get_loc(column)]
    scores = np.column_stack([model.score_samples(rows.assign(**{column: v})) for v in values])
    assert values == sorted(set(TABLE[column]))
    assert_allclose(model.column_proba(rows.assign(**{column: None}), column), softmax(scores, 1))
    for name, cause in ("height", "too many values"), ("age", "no column"):
        with pytest.raises(ValueError, match=cause):
            model.column_proba(rows, name)
