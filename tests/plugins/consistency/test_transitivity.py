"""`transitivity` on simulated trials and cohorts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evirank
from tests.support.checks import run_check
from tests.support.running import messages, run_ok, scalar
from tests.support.scores import msc_spec, simulated_patients
from tests.support.simulated import simulated_arms

ARMS = {"use": "arms"}


def star(slope=0.0, gap=0.0):
    """Ten trials each of A and of B against P, with patients `gap` years older under B."""
    rng = np.random.default_rng(1)
    age = rng.normal(60, 4, 20) + np.repeat([0, gap], 10)
    return pd.DataFrame(
        {
            "study": range(20),
            "treatment": np.repeat(["A", "B"], 10),
            "comparator": "P",
            "effect": slope * age + rng.normal(0, 0.1, 20),
            "se": 0.1,
            "age": age,
            "setting": np.where(age > 62, "hospital", "community"),
        }
    )


def check(table, covariates=("age",), **options):
    options.setdefault("fit", {"reference": "P"})
    return run_check(table, "transitivity", covariates=list(covariates), **options)


@pytest.mark.parametrize(
    ("slope", "gap", "codes"),
    [
        (0, 0, {"no_modifier_found"}),
        (0, 15, {"no_modifier_found", "covariate_uneven"}),
        (0.1, 0, {"effect_modifier"}),
        (0.1, 15, {"transitivity_doubtful"}),
    ],
)
def test_only_a_modifier_that_is_uneven_is_a_warning(slope, gap, codes):
    findings = check(star(slope, gap)).findings.query("step == 'check'")
    assert set(findings.code) == codes
    assert (findings.level == "warning").any() == bool(slope and gap)


def test_balance_matches_scipy():
    trials = star(gap=5)
    table = check(trials, ["age", "setting"]).table("check", "balance").set_index("covariate")
    anova = stats.f_oneway(trials.age[:10], trials.age[10:])
    chi2 = stats.chi2_contingency(pd.crosstab(trials.setting, trials.treatment), correction=False)
    for name, test in (("age", anova), ("setting", chi2)):
        assert list(table.loc[name, ["estimate", "p_value"]]) == pytest.approx(list(test[:2]))


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_order_reference_and_units_leave_the_tests_alone(seed):
    arms = simulated_arms(20, 4, seed)
    first = check(arms, ["year"], data=ARMS, fit={"reference": "T000"})
    other = arms.sample(frac=1, random_state=seed).assign(year=lambda a: a.year * 1e-6)
    second = check(other, ["year"], data=ARMS, fit={"reference": "T003"})
    for quantity in ("slope_test", "balance"):
        assert scalar(second, quantity, "check").p_value == pytest.approx(
            scalar(first, quantity, "check").p_value
        )


def test_no_slope_crosses_a_gap_that_missing_values_leave():
    trials = star(0.1)
    beyond = trials[:10].assign(study=range(20, 30), treatment="C", comparator="B")
    trials.loc[10:, "age"] = np.nan
    results = check(pd.concat([trials, beyond]))
    slopes = results.table("check", "slope").set_index("treatment").estimate
    assert list(slopes.index[slopes.isna()]) == ["B", "C"]
    assert scalar(results, "slope_test", "check").df == 2
    assert "10, 11" in messages(results, "covariate_missing")


@pytest.mark.parametrize("age", [50, np.nan])
def test_a_covariate_without_variation_is_not_assessable(age):
    results = check(star().assign(age=age))
    assert "effect modification is not assessable for age" in messages(results, "not_assessable")
    assert not messages(results, "no_modifier_found")


def test_one_design_has_no_balance_to_test():
    results = check(star(0.1)[:10])
    assert "balance is not assessable" in messages(results, "not_assessable")
    assert scalar(results, "pair_slope", "check").estimate == pytest.approx(0.1, abs=0.03)


def test_a_rare_event_fit_gets_no_regression_of_corrected_contrasts():
    arms = simulated_arms(12, 3).assign(events=3)
    results = check(arms, ["year"], data=ARMS | {"measure": "OR"}, fit={"use": "mantel_haenszel"})
    assert results.table("check", "pair_slope").empty
    assert results.table("check", "slope").empty
    assert scalar(results, "balance", "check").df > 0


def test_trials_must_name_their_covariates_and_cohorts_need_not():
    with pytest.raises(evirank.SpecError, match="under 'covariates'"):
        check(star(), [])
    spec = msc_spec({"case_mix": ["age"]})
    spec["checks"] = {"check": {"use": "transitivity", "of": "fit"}}
    tested = run_ok(spec, data=simulated_patients(cohorts=6)).table("check", "balance").covariate
    assert {"age", "age_median", "age_variance", "age_range", "n", "event_rate"} <= set(tested)
