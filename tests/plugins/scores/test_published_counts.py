"""Invented tables of published AUCs."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import evirank
from tests.support.running import messages, run_ok

TABLE = pd.DataFrame(
    {
        "cohort": list("XXYYZZ"),
        "score": list("ABABAB"),
        "estimate": [0.7, 0.75, 0.66, 0.72, 0.8, 0.6],
        "n": [200, 180, 400, 400, 300, 300],
        "events": [20, 18, 60, 60, 40, 40],
    }
)


def validated(table, **options):
    spec = {
        "data": {"d": {"use": "cohort_summaries"}},
        "estimators": {"v": {"use": "validation", "of": "d", **options}},
    }
    return run_ok(spec, d=table)


def test_each_row_may_have_its_own_counts():
    both, alone = validated(TABLE), validated(TABLE.query("score == 'B'"))
    assert "In X the" in messages(both, "sizes_differ")
    rows = [r.table("v", "pooled_performance").query("treatment == 'B'") for r in (both, alone)]
    np.testing.assert_allclose(*(table[["estimate", "lower", "upper"]] for table in rows))


def test_a_common_effect_predicts_nothing():
    rows = validated(TABLE, model="common").table("v")
    assert rows.query("quantity == 'performance_prediction'")["lower"].isna().all()
    assert rows.query("quantity == 'pooled_performance'")["lower"].notna().all()


def test_limits_are_not_read_at_another_level_than_their_title_states():
    table = TABLE.assign(
        **{"Lower 90% CI": TABLE["estimate"] - 0.1, "upper": TABLE["estimate"] + 0.1}
    )
    reader = {"use": "cohort_summaries", "columns": {"lower": "Lower 90% CI"}}
    spec = {"data": {"d": reader}, "estimators": {"v": {"use": "validation", "of": "d"}}}
    with pytest.raises(evirank.DataError, match=r"interval_level: 0\.9"):
        run_ok(spec, d=table)
    reader["interval_level"] = 0.9
    se = run_ok(spec, d=table).table("v", "performance")["se"]
    area = TABLE["estimate"].to_numpy()
    on_logits = (special.logit(area + 0.1) - special.logit(area - 0.1)) / 2 / special.ndtri(0.95)
    assert se.to_numpy() == pytest.approx(on_logits * area * (1 - area))
