"""The options of `arms` and `contrasts`. Expected values are derived in each test."""

import math

import pandas as pd
import pytest

import evirank
from tests.support.running import messages, nma_spec, pairs, run_nma, run_ok
from tests.support.simulated import as_contrasts, simulated_arms

ARMS = simulated_arms(20, 5, multi_arm=0.6)
LAYOUTS = pytest.mark.parametrize(
    ("use", "layout"), [("arms", pd.DataFrame), ("contrasts", as_contrasts)]
)


def assert_same_effects(one, other):
    pd.testing.assert_frame_equal(pairs(one), pairs(other), rtol=1e-9)


def test_hedges_g_is_the_default_smd():
    results = run_nma(
        "study,treatment,mean,sd,n\nS,A,10,3,3\nS,B,12,5,3", {"use": "arms", "measure": "SMD"}
    )
    d, j = -2 / math.sqrt(17), math.sqrt(2 / math.pi)  # Gamma(2) / (sqrt(2) Gamma(3/2)) at 4 df.
    row = pairs(results).loc["A", "B"]
    assert (row.y, row.se) == pytest.approx((j * d, j * math.sqrt(2 / 3 + d**2 / 12)))


def test_printed_ratios_are_logged_at_their_own_level():
    table = "study,estimate,lower,upper\nS,2,1,4"
    row = pairs(run_nma(table, {"measure": "HR", "interval_level": 0.9})).loc[
        "Treatment", "Control"
    ]
    assert (row.estimate, row.se) == pytest.approx((2, math.log(2) / 1.6448536))


def test_a_risk_ratio_between_arms_with_only_events_has_a_variance():
    options = {"use": "arms", "measure": "RR", "double_zero": "keep"}
    row = pairs(run_nma("study,treatment,events,n\nS,A,10,10\nS,B,20,20", options)).loc["A", "B"]
    assert row.se**2 == pytest.approx(1 / 10 - 1 / 10.5 + 1 / 20 - 1 / 20.5)


@LAYOUTS
@pytest.mark.parametrize(
    ("options", "query", "code"),
    [
        ({"exclude_studies": ["S9", "S12"]}, "study not in ['S9', 'S12']", "studies_excluded"),
        ({"exclude_treatments": ["T004"]}, "treatment != 'T004'", "treatments_excluded"),
        ({"filter": {"year": {"min": 1996}}}, "year >= 1996", "rows_filtered"),
        ({"filter": {"study": {"not": "S7"}}}, "study != 'S7'", "rows_filtered"),
    ],
)
def test_selecting_equals_deleting_the_rows(use, layout, options, query, code):
    selected = run_nma(layout(ARMS), {"use": use, **options})
    assert_same_effects(selected, run_nma(ARMS.query(query), {"use": "arms"}))
    assert messages(selected, code)


@pytest.mark.parametrize(
    "options",
    [{"exclude_studies": ["S99"]}, {"rename": {"T0001": "x"}}, {"filter": {"study": "S99"}}],
)
def test_a_misspelt_name_is_refused_not_ignored(options):
    with pytest.raises(evirank.SpecError, match="did you mean"):
        run_nma(ARMS, {"use": "arms", **options})


def test_merging_contrasts_equals_pooling_their_arms():
    merge = {"rename": {"T001": "T002"}, "repeated_arms": "merge"}
    estimates = ARMS.assign(effect=ARMS["mean"], se=ARMS["sd"] / ARMS["n"] ** 0.5)
    pooled = run_nma(estimates[["study", "treatment", "effect", "se"]], {"use": "arms", **merge})
    assert_same_effects(run_nma(as_contrasts(ARMS), merge), pooled)
    with pytest.raises(evirank.DataError, match="repeated_arms: merge"):
        run_nma(as_contrasts(ARMS), {"rename": merge["rename"]})


@pytest.mark.parametrize("name", ["data.csv", "data.tsv", "data.xlsx"])
def test_files_give_the_result_of_their_frame(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".xlsx":
        ARMS.to_excel(path, index=False)
    else:
        ARMS.to_csv(path, index=False, sep="," if path.suffix == ".csv" else "\t")
    from_file = run_ok(nma_spec({"use": "arms", "file": path}))
    assert_same_effects(from_file, run_nma(ARMS, {"use": "arms"}))


def test_arms_and_contrasts_of_different_studies_make_one_network():
    spec, early = nma_spec(of=["data", "more"]), ARMS["year"] < 2005
    spec["data"]["more"] = {**spec["data"]["data"], "use": "arms"}
    combined = run_ok(spec, data=as_contrasts(ARMS[early]), more=ARMS[~early])
    assert_same_effects(combined, run_nma(ARMS, {"use": "arms"}))
    with pytest.raises(evirank.DataError, match="counted twice"):
        run_ok(spec, data=as_contrasts(ARMS), more=ARMS[~early])


def test_a_disconnected_network_is_refused_with_its_parts():
    with pytest.raises(evirank.DataError, match=r"\{A, B\} \(study S1\) and \{C, D\} \(study S2\)"):
        run_nma("study,treatment,comparator,effect,se\nS1,A,B,1,1\nS2,C,D,1,1")
