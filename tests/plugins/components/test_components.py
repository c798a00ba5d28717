"""`component_nma` on networks small enough to work out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evirank
from tests.support.fits import fit_of
from tests.support.running import messages, pairs, run_nma, scalar
from tests.support.simulated import simulated_arms

HEADER = "study,treatment,comparator,effect,se\n"
APART = HEADER + "1,A,P,1,0.3\n2,B,P,2,0.4\n3,A + C,C + B,-0.5,0.5\n"
ARMS = {"use": "arms"}


def additive(table, **options):
    return run_nma(table, **{"use": "component_nma", "inactive": "P", "model": "common", **options})


def test_a_combination_is_the_sum_of_its_parts():
    results = additive(HEADER + "1,A,P,1,0.3\n2,B,P,2,0.4\n3,A+B,P,4,0.5\n")
    # The sum 3 ± 0.5 and the trial's 4 ± 0.5 have equal weight.
    row = pairs(results).loc["A+B", "P"]
    assert (row.y, row.se) == pytest.approx((3.5, np.sqrt(0.125)))
    test = scalar(results, "q_additivity")
    assert (test.estimate, test.df) == pytest.approx((2, 1))


def test_parts_of_a_network_share_what_their_components_identify():
    results = additive(APART)
    effects = pairs(results)
    assert effects.loc["A", "B"].y == pytest.approx(-0.75)
    assert effects.loc["A + C", "C + B"].y == pytest.approx(-0.75)
    assert np.isnan(effects.loc["A + C", "P"].y)
    components = results.table("fit", "component").set_index("component").estimate
    assert list(components.index[components.isna()]) == ["C"]
    assert "A + C and C + B is not estimable" in messages(results, "effect_not_estimable")
    assert "effects of C" in messages(results, "component_not_estimable")


def test_the_same_active_components_give_the_same_effect():
    results = additive(HEADER + "1,A,P,1,0.3\n2,A + P,P,2,0.3\n")
    assert pairs(results).loc["A", "P"].y == pytest.approx(1.5)
    assert "A and A + P" in messages(results, "same_components")


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_without_combinations_it_is_the_standard_model(seed):
    arms = simulated_arms(15, 5, seed)
    results = run_nma(arms.sample(frac=1, random_state=seed), ARMS, use="component_nma")
    standard = pairs(run_nma(arms, ARMS))
    np.testing.assert_allclose(pairs(results)[["y", "se"]], standard[["y", "se"]], atol=1e-9)
    assert results.table("fit", "component").estimate.isna().all()
    assert messages(results, "no_combinations")


def test_a_refit_stays_additive():
    arms = simulated_arms(25, 4).replace({"T000": "P", "T003": "T001 & T002"})
    options = {"use": "component_nma", "separator": "&", "inactive": ["P"]}
    fit, anew = (fit_of(a, ARMS, **options) for a in (arms, arms[arms.study != "S9"]))
    again = fit.refit(fit.evidence.without(["S9"]))
    np.testing.assert_allclose([again.differences, again.se], [anew.differences, anew.se])
    assert fit.refit(again.evidence, hold_tau2=True).tau2 == fit.tau2 != again.tau2


@pytest.mark.parametrize(
    ("row", "options", "text"),
    [
        ("", {"inactive": "Q"}, "'Q' is not a component"),
        ("", {"inactive": ["A", "B", "C", "P"]}, "differ in an active component"),
        ("4,A + A,P,1,1\n", {}, "repeated component"),
        ("4,D+,P,1,1\n", {}, "an empty"),
        ("4,a + B,P,1,1\n", {}, "differ only by case"),
    ],
)
def test_faults(row, options, text):
    with pytest.raises(evirank.EvirankError, match=text):
        additive(APART + row, **options)


def test_a_component_has_the_interval_of_the_treatment_that_it_alone_makes():
    arms = simulated_arms(7, 3, 2, tau=1).replace({"T002": "T001+X"})
    results = run_nma(arms, {"use": "arms"}, use="component_nma", inactive="T000")
    component = results.table("fit", "component").set_index("component").loc["T001"]
    effect, columns = pairs(results).loc["T001", "T000"], ["lower", "upper", "df", "p_value"]
    assert effect["df"] == 6
    assert list(component[columns]) == pytest.approx(list(effect[columns]))
