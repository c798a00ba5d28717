"""The setting `intervals`, by derivation."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from examples.interval_coverage import network, scores
from tests.support.running import nma_spec, pairs, run_nma, run_ok


def pairwise(effects):
    return pd.DataFrame({"study": range(len(effects)), "effect": effects, "se": 0.1})


@pytest.mark.parametrize(
    ("effects", "options", "df"),
    [
        ([0, 0.5, 1], {}, 2),
        ([0, 1], {}, np.inf),
        ([0, 0.01, 0.02], {}, np.inf),
        ([0, 0.5, 1], {"tau2": 0.24}, np.inf),
        ([0, 0.5, 1], {"intervals": "normal"}, np.inf),
    ],
)
def test_t_is_used_where_tau2_is_estimated_above_zero_on_two_df(effects, options, df):
    row = pairs(run_nma(pairwise(effects), **options)).loc["Treatment", "Control"]
    assert row.upper - row.estimate == pytest.approx(stats.t.ppf(0.975, df) * row.se)


def test_the_setting_changes_no_estimate_error_or_p_score():
    spec = nma_spec(metrics={"p": {"use": "p_score"}}, checks={"own": {"use": "pairwise"}})
    auto, normal = (
        run_ok(spec | {"intervals": kind}, data=pairwise([0, 0.5, 1]))
        for kind in ("auto", "normal")
    )
    pd.testing.assert_frame_equal(
        auto.table()[["estimate", "se"]], normal.table()[["estimate", "se"]]
    )
    assert normal.table("fit", "effect")["df"].isna().all()
    assert list(auto.table("own", "direct")["df"]) == [2]


def test_knapp_hartung_of_equal_studies_is_a_t_test():
    effects = [0.1, 0.9, 0.4, 0.7]
    row = pairs(run_nma(pairwise(effects), test="knapp_hartung")).loc["Treatment", "Control"]
    assert (row.lower, row.upper) == pytest.approx(
        stats.ttest_1samp(effects, 0).confidence_interval()
    )


def test_small_networks_cover():
    assert 0.92 < np.mean([network(6, 4, 0.4, "auto", seed) for seed in range(400)]) < 0.98


def test_every_pair_of_scores_covers_with_twins_and_unique_groups():
    shares = np.mean(
        [scores(10, "no two cohorts alike", False, seed) for seed in range(200)], axis=0
    )
    assert shares.min() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200)
