"""Multi-arm trials as printed, known slips and limits. Expected values are derived in each test."""

import numpy as np
import pandas as pd
import pytest

import evirank
from tests.support.running import messages, pairs, run_nma
from tests.support.simulated import as_contrasts, simulated_arms

PAIR = "study,treatment,comparator,effect,se"
PRINTED = "study,treatment,comparator,estimate,lower,upper"
WIDE = {"treatment": ["t1", "t2"], "events": ["r1", "r2"], "n": ["n1", "n2"]}
ARMS = simulated_arms(12, 5, multi_arm=0.9).assign(sd=2.0)


def against_control():
    control = ARMS.groupby("study").transform("last")
    return (
        ARMS[["study", "treatment"]]
        .assign(
            comparator=control["treatment"],
            effect=ARMS["mean"] - control["mean"],
            se=2 * np.sqrt(1 / ARMS["n"] + 1 / control["n"]),
            comparator_se=2 / np.sqrt(control["n"]),
            n_treatment=ARMS["n"],
            n_comparator=control["n"],
        )
        .query("treatment != comparator")
    )


@pytest.mark.parametrize("unused", [["comparator_se"], ["n_treatment", "n_comparator"]])
@pytest.mark.parametrize("options", [{}, {"exclude_treatments": ["T000"]}])
def test_contrasts_against_the_control_equal_their_arms(unused, options):
    printed = run_nma(against_control().drop(columns=unused), options)
    expected = run_nma(ARMS, {"use": "arms", **options})
    pd.testing.assert_frame_equal(pairs(printed), pairs(expected), rtol=1e-7)


def test_arm_sizes_follow_a_row_that_is_written_the_other_way_round():
    header = f"{PAIR},n_treatment,n_comparator\nS,A,P,1,0.5,10,40\n"
    one, other = (run_nma(header + row) for row in ("S,B,P,2,0.4,20,40", "S,P,B,-2,0.4,40,20"))
    pd.testing.assert_frame_equal(pairs(one), pairs(other))
    shared = (0.25 * 10 / 50 + 0.16 * 20 / 60) / 2
    assert pairs(one).loc["A", "B"].se ** 2 == pytest.approx(0.25 + 0.16 - 2 * shared)


def test_an_arm_may_have_an_sd_or_a_standard_error():
    mixed = ARMS.assign(se=(2 / np.sqrt(ARMS["n"]))[::2], sd=ARMS["sd"][1::2])
    options = {"use": "arms", "measure": "SMD"}
    both = run_nma(mixed, {**options, "columns": {"sd": "sd", "se": "se"}})
    pd.testing.assert_frame_equal(pairs(both), pairs(run_nma(ARMS, options)), rtol=1e-7)


ARM_OPTIONS = {"use": "arms", "measure": "OR"}
IN_PAIRS = ("study,t1,r1,n1,t2,r2,n2\nS,A,1,9,P,2,9\n", {**ARM_OPTIONS, "columns": WIDE})
DIFFERENCES = ("study,treatment,difference,se\n", {"use": "arms"})


@pytest.mark.parametrize(
    ("start", "options", "rows", "cause"),
    [
        (PAIR, {}, ",comparator_se\nS,A,P,1,0.2,3\nS,B,P,1,0.2,3", "is it an SD"),
        (PAIR, {}, ",comparator_se\nS,A,P,1,2,1\nS,B,P,1,2,1.1", "different standard errors"),
        (PAIR, {}, ",comparator_se\nS,A,P,1,2,\nS,B,P,1,2,", "no result for A vs B"),
        (PAIR, {}, "\nS,A,P,1,1e200", "too extreme"),
        (PAIR, {}, "\nS,A,P,1,1e-200", "too extreme"),
        (PAIR, {"measure": "OR"}, "\nS,A,P,800,1", "cannot be the logarithm"),
        (PAIR, {}, "\nS,A,P,1,1\nT,A,P.,1,1", "differ only by"),
        (PAIR, {}, "\nS,5-FU,P,1,1\nT,5–FU,P,1,1", "differ only by"),
        (PAIR, {}, "\nMüller,A,P,1,1\nMuller,B,P,1,1", "differ only by"),
        ("study,effect,se", {}, "\nS,1,1\nT,2,1\nTotal (95% CI),1.5,0.7", "summary of other rows"),
        ("study,treat1,treat2,effect,se", {}, "\nS,A,P,1,1\nT,B,P,1,1", "seem to name treatments"),
        (PRINTED, {}, "\nS,A,P,1,2,0", "must be below the upper"),
        (PRINTED, {}, "\nS,A,P,1,1,1", "limits are equal"),
        (PRINTED, {}, "\nS,A,P,3,0,2", "outside its own interval"),
        (PRINTED, {"measure": "HR"}, "\nS,A,P,0.1,-0.2,0.4", "not logged"),
        (*IN_PAIRS, "S,A,1,9,P,2,9", "repeats row 1"),
        (*IN_PAIRS, "S,B,1,9,P,3,9", "share no identical arm"),
        (*IN_PAIRS, "S,B,1,9,P,2,9\nS,A,4,9,B,1,9", "'A' is also an arm in row 1"),
        (*DIFFERENCES, "S,P,,\nS,A,1,1\nS,B,1,1", "baseline needs the standard error"),
        (*DIFFERENCES, "S,P,,2\nS,A,1,1\nS,B,1,3", "must exceed that of the baseline"),
        (*DIFFERENCES, "S,P,1,1\nS,A,1,1", "exactly one arm"),
        ("study,treatment,events,n", ARM_OPTIONS, "\nS,A,0,0\nS,P,1,9", "must be above 0"),
    ],
)
def test_what_cannot_be_right_is_refused(start, options, rows, cause):
    with pytest.raises(evirank.EvirankError, match=cause):
        run_nma(start + rows, options)


def test_faults_of_different_kinds_are_listed_together():
    with pytest.raises(evirank.DataError) as caught:
        run_nma(f"{PAIR}\nS,A,P,1,0\nT,A,P,1,1\nT,B,P,1,1\nU,A,A,1,1\nV,A,P,x,1")
    assert [fault.place.split(", ")[1] for fault in caught.value.faults] == [
        f"row {number}" for number in (1, 2, 4, 5)
    ]


@pytest.mark.parametrize(
    ("row", "measure", "hint"),
    [
        ("0.70,0.55,8.9", "HR", "typing slip"),
        ("0.50,0.10,0.90", "OR", "look like logarithms"),
        ("2.00,0.80,5.00", "MD", "look like ratios"),
        ("0.1,0.1,0.2", "OR", None),
        ("0.70,0.55,0.89", "HR", None),
    ],
)
def test_an_interval_far_off_centre_is_doubted(row, measure, hint):
    table = pd.DataFrame([["S", "A", "P", *row.split(",")]], columns=PRINTED.split(","))
    found = messages(run_nma(table, {"measure": measure}), "interval_off_centre")
    assert hint in found if hint else not found


def test_a_study_that_an_excluded_treatment_empties_is_reported():
    results = run_nma(f"{PAIR}\nS,A,P,1,1\nT,B,P,1,1", {"exclude_treatments": ["B"]})
    assert "in T." in messages(results, "studies_emptied")


def test_rename_mends_a_spelling_within_a_multi_arm_study():
    table = f"{PAIR}\nS,A,P,1,1\nS,B,p,3,1\nS,A,B,-2,1"
    mended = run_nma(table, {"rename": {"p": "P"}})
    pd.testing.assert_frame_equal(pairs(mended), pairs(run_nma(table.replace(",p,", ",P,"))))


def test_a_frame_is_allowed_the_rounding_of_each_study():
    precise = "".join(f"\n{study},A,P,0.1234,1" for study in "TUVW")
    rounded = f"{PAIR}\nS,A,P,-0.52,1\nS,B,P,-0.31,1\nS,A,B,-0.20,1{precise}"
    assert "S" in messages(run_nma(rounded), "multi_arm_rounded")
    with pytest.raises(evirank.DataError, match="do not add up"):
        run_nma(rounded.replace("0.52", "0.50").replace("0.31", "0.40"))


@pytest.mark.parametrize(("other_sd", "doubted"), [(8, True), (0.9, True), (2.9, False)])
def test_a_small_sd_is_doubted_unless_its_study_explains_it(other_sd, doubted):
    rows = f"S,A,1,8,36\nS,P,1,8,36\nT,A,1,1.3,36\nT,P,1,{other_sd},36"
    results = run_nma(f"study,treatment,mean,sd,n\n{rows}", {"use": "arms"})
    assert ("T (A" in messages(results, "sd_may_be_se")) == doubted


def test_a_control_split_between_rows_is_summed_on_request():
    start, options = IN_PAIRS
    results = run_nma(start + "S,B,1,9,P,3,8", {**options, "repeated_arms": "merge"})
    assert pairs(results).loc["A", "P"].estimate == pytest.approx(1 / 8 / (5 / 12))


@pytest.mark.parametrize(("use", "layout"), [("arms", pd.DataFrame), ("contrasts", as_contrasts)])
@pytest.mark.parametrize(
    ("size", "arms", "limit"), [(20_000, 2, "limit is 1,000"), (51, 51, "51 arms")]
)
def test_limits_are_refused_before_their_square_is_allocated(use, layout, size, arms, limit):
    at = np.arange(size)
    table = pd.DataFrame({"study": at // arms, "treatment": at, "mean": 0, "sd": 1, "n": 9})
    with pytest.raises(evirank.DataError, match=limit):
        run_nma(layout(table.assign(year=1)), {"use": use})


def test_counts_with_a_crossover_correlation_warn_that_it_is_not_used():
    table = "study,treatment,events,n,crossover_correlation\n1,A,3,30,0.5\n1,B,15,30,0.5\n"
    results = run_nma(table + "2,A,4,30,\n2,B,9,30,", {"use": "arms", "measure": "OR"})
    assert "has 1 as crossover trials" in messages(results, "design_ignored")
