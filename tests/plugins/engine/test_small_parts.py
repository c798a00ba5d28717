"""Refits of parts that are too small for tau², or that the network's fit could not use."""

import math

import pandas as pd
import pytest

from tests.support.checks import either_way, run_check
from tests.support.running import messages, scalar

SCATTERED = pd.DataFrame(
    {"study": range(4), "treatment": "A + B", "comparator": "A", "effect": [-1.5, 0.9, 0.5, -0.7]}
).assign(se=0.1, x=[0, 1, 0, 1], g=list("aabb"))


@pytest.mark.parametrize("use", ["nma", "component_nma"])
def test_a_subgroup_of_one_study_borrows_the_overall_tau2(use):
    results = run_check(SCATTERED.assign(g=list("abbb")), "subgroups", {"use": use}, by="g")
    tau2 = SCATTERED["effect"].var() - 0.1**2  # REML, as the variances are equal.
    own = results.table("check", "subgroup_effect").set_index("subgroup")
    assert own.loc["a", "se"] == pytest.approx(math.sqrt(0.1**2 + tau2))
    assert math.isnan(results.table("check", "subgroup_tau2")["estimate"][0])


def test_a_regression_that_fits_each_subgroup_exactly_finds_no_difference():
    fit = {"use": "meta_regression", "covariates": ["x"]}
    results = run_check(SCATTERED, "subgroups", fit, by="g")
    assert results.table("check", "subgroup_tau2")["estimate"].isna().all()
    # The means differ by 0.2, and each has half the residual variance, 3.28 / 2, of a study.
    assert scalar(results, "q_subgroups_overall", "check").estimate == pytest.approx(
        0.2**2 / (3.28 / 2)
    )


def test_a_pair_that_a_regression_fits_exactly_has_no_tau2():
    frame = pd.concat([SCATTERED, SCATTERED[:2].assign(study=[4, 5], treatment="C")])
    results = run_check(frame, "pairwise", {"use": "meta_regression", "covariates": ["x"]})
    tau2 = results.table("check", "direct_tau2").set_index("treatment")["estimate"]
    assert math.isnan(tau2["C"])
    assert "C vs A" in messages(results, "direct_tau2_not_estimable")


def test_a_direct_estimate_uses_a_study_that_mantel_haenszel_left_out_of_the_network():
    arms = "1,A,0,100\n1,B,0,100\n1,P,12,100\n2,A,9,100\n2,P,11,100\n3,B,4,90\n3,P,5,90"
    table, data = f"study,treatment,events,n\n{arms}", {"use": "arms", "measure": "OR"}
    results = run_check(table, "pairwise", {"use": "mantel_haenszel"}, data)
    odds_ratio = (0 * 88 + 9 * 89) / (12 * 100 + 11 * 91)  # Both trials have 200 participants.
    direct = either_way(results.table("check", "direct"))
    assert direct["A", "P"][0] == pytest.approx(math.log(odds_ratio))
