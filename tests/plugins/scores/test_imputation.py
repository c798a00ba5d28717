"""Multiple imputation, and the coverage of intervals with and without it."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from examples.interval_coverage import cohort
from tests.support.running import messages, pairs
from tests.support.scores import by_cohort, run_msc, simulated_patients


def test_imputation_removes_the_bias_of_complete_cases():
    rng = np.random.default_rng(0)
    whole = pd.concat([cohort(rng, 1500).assign(cohort=at) for at in range(6)], ignore_index=True)
    gaps = rng.random(len(whole)) < special.expit(-1.8 + 1.5 * whole["outcome"] * whole["b"])
    data = {"scores": dict.fromkeys("abd", "higher"), "max_missing": 0.5}
    truth = pairs(run_msc(whole, data)).loc[("d", "b"), "estimate"]
    results = run_msc(whole.assign(d=whole["d"].mask(gaps)), data)
    imputed, complete = (
        pairs(results, q).loc[("d", "b"), "estimate"] for q in ("effect", "complete_case_effect")
    )
    assert abs(imputed - truth) < abs(complete - truth) / 4


def test_the_complete_case_result_stands_beside_it():
    frame = simulated_patients(missing=0.15)
    results = run_msc(frame, impute={"imputations": 3, "using": ["age"]})
    beside, plain = pairs(results, "complete_case_effect"), pairs(run_msc(frame, impute=0))
    pd.testing.assert_frame_equal(beside[["estimate", "se"]], plain[["estimate", "se"]])
    assert results.table("fit", "group_patients")["estimate"].sum() == len(frame)
    assert ("K0", "c") not in by_cohort(results).index


def test_with_nothing_missing_imputation_changes_nothing():
    frame, columns = simulated_patients(), ["estimate", "lower", "upper", "p_value"]
    found, wanted = pairs(run_msc(frame, impute=True)), pairs(run_msc(frame))
    pd.testing.assert_frame_equal(found[columns], wanted[columns])


def test_a_score_that_a_cohort_lacks_is_filled_in_only_on_request_with_a_warning():
    results = run_msc(simulated_patients(), impute={"imputations": 3, "absent_scores": True})
    assert list(results.steps["fit"].about["groups"]) == ["a | b | c"]
    assert "K0 (c)" in messages(results, "scores_invented")
    assert "scores_invented" in set(results.findings.query("level == 'warning'")["code"])


def test_several_incomplete_scores_of_few_values_keep_their_auc():
    """With so many ties, matching must not hand every gap the same few donors."""
    whole = simulated_patients(cohorts=2, size=3000)
    whole[["a", "b", "c"]] = (whole[["a", "b", "c"]] * 4).round()
    frame = whole.copy()
    frame[["a", "b"]] = frame[["a", "b"]].mask(np.random.default_rng(1).random((6000, 2)) < 0.25)
    found = by_cohort(run_msc(frame, impute={"imputations": 3, "cycles": 4}))["estimate"]
    assert found.to_numpy() == pytest.approx(by_cohort(run_msc(whole))["estimate"], abs=0.015)


@pytest.mark.parametrize("tau2", ["by_score", "pooled"])
def test_draws_shared_among_imputations_give_the_errors_of_the_formula(tau2):
    """Ten draws alone would miss a standard error by a quarter; all 400 miss it by 4%."""
    frame, options = simulated_patients(size=400, missing=0.15), {"impute": 40, "tau2": tau2}
    drawn, exact = (
        run_msc(frame, **options, **more)
        for more in ({"covariance": "bootstrap", "draws": 400}, {})
    )
    assert by_cohort(drawn)["se"].to_numpy() == pytest.approx(by_cohort(exact)["se"], rel=0.12)
    assert pairs(drawn)["se"].to_numpy() == pytest.approx(pairs(exact)["se"], rel=0.12)


def test_imputed_bootstraps_do_not_depend_on_the_order_of_rows():
    frame = simulated_patients(missing=0.15)
    options = {"impute": 4, "covariance": "bootstrap", "draws": 80}
    found, wanted = (pairs(run_msc(rows, **options)) for rows in (frame[::-1], frame))
    pd.testing.assert_frame_equal(found, wanted)


def small_cohorts():
    """Nearly all have under ten events, and half of them lack some values of b."""
    frame = simulated_patients(cohorts=12, size=30)
    frame.loc[frame.index % 5 < 2, "outcome"] = 0
    return frame.assign(b=frame["b"].mask((frame.index % 14 == 0) | (frame.index % 14 == 4)))


def test_small_cohorts_share_their_variances_in_the_complete_case_result_too():
    results, plain = (run_msc(small_cohorts(), impute=times) for times in (3, 0))
    assert messages(plain, "variances_shared")
    found, wanted = pairs(results, "complete_case_effect"), pairs(plain)
    pd.testing.assert_frame_equal(found[["estimate", "se"]], wanted[["estimate", "se"]])


def test_the_order_in_which_scores_are_listed_does_not_change_who_shares_a_variance():
    found, wanted = (
        pairs(run_msc(small_cohorts(), {"scores": dict.fromkeys(names, "higher")}, impute=3))
        for names in ("cab", "abc")
    )
    pd.testing.assert_frame_equal(found[["estimate", "se"]], wanted[["estimate", "se"]])
