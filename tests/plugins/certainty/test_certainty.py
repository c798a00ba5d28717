"""Ratings on every kind of fit, the reviewers' own levels, and the Summary of Findings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evirank
from evirank.blocks import Table
from evirank_builtin.certainty.maths import cinema
from evirank_builtin.certainty.maths.grade_groups import grade_groups
from evirank_builtin.certainty.summary_of_findings import needed_to_treat
from tests.support.checks import codes, run_check
from tests.support.paths import SPECS
from tests.support.running import nma_spec, run_ok

TRIALS = pd.read_csv(SPECS / "data/elliott2007.csv")
DATA = {"use": "arms", "measure": "OR", "better": "lower"}
HEADER = (
    "Comparison,Number of studies,Within-study bias,Reporting bias,Indirectness,Imprecision,"
    "Heterogeneity,Incoherence,Confidence rating,Reason(s) for downgrading\n"
)
ROW = "Placebo:ARB,2,Some concerns,Low risk,No concerns,Major concerns,No concerns,No concerns,Low,"


def rate(table=TRIALS, fit=None, data=None, **options):
    fit, data = {"reference": "Placebo", **(fit or {})}, DATA | (data or {})
    return run_check(table, "certainty", fit, data, **{"important": 1.2} | options)


def row_of(results, quantity, treatment="ARB", **labels):
    rows = results.table("check", quantity)
    for name, value in {"treatment": treatment, "comparator": "Placebo", **labels}.items():
        rows = rows[rows[name] == value]
    (row,) = rows.itertuples()
    return row


def unrated(results):
    rows = results.table("check", "concern")
    return set(rows.loc[rows["estimate"].isna(), "domain"])


def tables(results):
    passages = [p for step in results.steps.values() for p in results.passages(step)]
    return {b.title: b for p in passages for b in p.blocks if isinstance(b, Table)}


def test_related_domains_count_once():
    levels = [[1] * 6, [1, 1, 1, 2, 2, 1], [1, 1, 2, 1, 1, 3], [2, 2, 1, 1, 1, 1], [3] * 6]
    assert list(cinema.proposed_certainty(np.array(levels, float))) == [4, 3, 2, 2, 1]


def test_unrated_studies_never_pass_as_low_risk():
    shares = np.array([[1, 0, 0, 0], [0.4, 0.6, 0, 0], [0.1, 0.9, 0, 0], [0.4, 0, 0, 0.6]])
    np.testing.assert_array_equal(cinema.level_of_shares(shares, "average"), [np.nan, np.nan, 1, 2])


def test_a_limit_on_a_mark_spans_it():
    effects = np.log([[1.2, 1.0, 1.44], [1.1, 0.8, 1.5], [1.0, 0.9, 1.1], [1.0, 0.9, 1.3]])
    assert list(cinema.imprecision(effects, np.log(1.25))) == [2, 3, 1, 3]


def test_groups_rise_by_beating_a_member_of_the_last():
    effects = np.array([0, 0.5, 1.5, 2, 3, 4.5, -1.5, -3])
    assert list(grade_groups(effects[:, None] - effects > 1, 0)) == [0, 0, 1, 1, 2, 3, -1, -2]


def test_a_domain_without_data_is_not_rated_and_the_proposal_says_so():
    results = rate(TRIALS.drop(columns="rob"), {"model": "common"})
    assert unrated(results) == {
        "within_study_bias",
        "reporting_bias",
        "indirectness",
        "heterogeneity",
    }
    assert row_of(results, "certainty").text.startswith("at most")
    assert "domains_not_rated" in codes(results, "warning")


@pytest.mark.parametrize(
    ("use", "lacking"),
    [("mantel_haenszel", {"heterogeneity"}), ("bayesian_nma", set())],
)
def test_other_fits_are_rated_as_far_as_they_allow(use, lacking):
    assert unrated(rate(fit={"use": use})) == {"reporting_bias", "indirectness", *lacking}


def test_a_league_table_is_rated_for_imprecision_alone():
    league = pd.DataFrame(
        [("A", "B", 2.0, 1.5, 2.67), ("A", "C", 2.0, 0.9, 4.44), ("B", "C", 1.0, 0.45, 2.22)],
        columns=["treatment", "comparator", "estimate", "lower", "upper"],
    )
    spec = {
        "data": {
            "d": {
                "use": "league",
                "measure": "OR",
                "better": "higher",
                "important": 1.2,
            }
        }
    }
    results = run_ok(spec, d=league)
    rows = results.table("d.certainty", "concern").dropna(subset="estimate")
    assert set(rows["domain"]) == {"imprecision"}
    assert sorted(rows["estimate"]) == [1, 2, 3]
    assert "Summary of findings" in tables(results)


def test_it_is_standard_where_a_difference_is_important_unless_it_is_named():
    spec = nma_spec(DATA | {"important": 1.2}) | {"keep_standard": True}
    assert "fit.certainty" in run_ok(spec, data=TRIALS).steps
    spec["checks"] = {"own": {"use": "certainty", "of": "fit"}}
    assert "fit.certainty" not in run_ok(spec, data=TRIALS).steps


def test_overrides_are_applied_and_their_reasons_printed():
    pair = {"treatment": "Placebo", "comparator": "ARB"}
    overrides = [
        pair | {"domain": "heterogeneity", "level": "no", "reason": "one outlier"},
        {"treatment": "CCB", "domain": "certainty", "level": "very low", "reason": "fraud"},
        {"domain": "indirectness", "level": 1, "reason": "the right patients"},
    ]
    results = rate(overrides=overrides, reporting_bias="some")
    assert row_of(results, "concern", domain="heterogeneity").estimate == 1
    assert row_of(results, "certainty").text == "moderate"
    assert (results.table("check", "certainty")["estimate"] == 1).sum() >= 5
    assert "fraud" in tables(results)["Summary of findings"].note
    assert "one outlier" in str(tables(results)["The reviewers' own levels: check"].rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"important": 0.8}, "write 1.25"),
        ({"reporting_bias": "sone"}, "did you mean 'some'"),
        ({"overrides": [{"domain": "imprecision", "level": "no"}]}, "reason"),
        ({"overrides": [{"domain": "certainty", "level": "some", "reason": "x"}]}, "not a level"),
        (
            {
                "overrides": [
                    {"treatment": "ARBs", "domain": "certainty", "level": 4, "reason": "x"}
                ]
            },
            "did you mean 'ARB'",
        ),
    ],
)
def test_faulty_options_are_refused(options, message):
    with pytest.raises(evirank.SpecError, match=message):
        rate(**options)


def test_cinemas_report_is_read(tmp_path):
    file = tmp_path / "report.csv"
    file.write_text(f'{HEADER}Mixed evidence,,,,,,,,,\n{ROW}"[""Imprecision""]"\n')
    results = rate(file=str(file))
    assert row_of(results, "concern", domain="imprecision").estimate == 3
    rating = row_of(results, "certainty")
    assert (rating.text, rating.proposed) == ("low", False)
    assert "lowered for imprecision" in rating.reason
    assert "ratings_lacking" in codes(results)
    assert "ratings_of_other_data" not in codes(results)
    file.write_text(HEADER + ROW.replace(",2,", ",7,"))
    assert "ratings_of_other_data" in codes(rate(file=str(file)), "warning")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROW.replace("ARB", "ARBs"), "no comparison 'Placebo:ARBs'"),
        (f"{ROW}\n{ROW}", "rated twice"),
        (ROW.replace("Major", "Grave"), "not a level of imprecision"),
    ],
)
def test_a_faulty_report_is_refused(tmp_path, rows, message):
    (file := tmp_path / "report.csv").write_text(HEADER + rows)
    with pytest.raises(evirank.DataError, match=message):
        rate(file=str(file))


def test_the_summary_of_findings():
    results = rate(fit={"tau2": "dl", "intervals": "normal"}, baseline_risk=0.1)
    row = next(r for r in tables(results)["Summary of findings"].rows if r[0].text == "Diuretic")
    # EWPHE, MRC and SHEP. CINeMA's manual prints 1.330 (1.124 to 1.573): odds of 1.33 / 9.
    assert row[2][:2] == ("3", f"({416 + 424 + 1081 + 2213 + 1631 + 1578:,})")
    assert row[4][:2] == ("129 against 100", "29 more (11 more to 49 more)")
    assert row[5].text == "35 for harm"
    assert row[1].text == "Diuretic probably increases the outcome (provisional)."


def test_the_baseline_is_that_of_the_references_arms():
    arms = TRIALS[TRIALS["treatment"] == "Placebo"]
    assert rate().steps["check"].about["baseline_risk"] == arms["events"].sum() / arms["n"].sum()


def test_numbers_needed_to_treat_are_rounded_up_and_pass_through_infinity():
    assert needed_to_treat(np.array([0.03, 0.01, 0.05]))[:2] == ("34 for benefit", "(20 to 100)")
    across = needed_to_treat(np.array([-0.02, -0.05, 0.01]))
    assert across[:2] == ("50 for harm", "(100 for benefit to ∞ to 20 for harm)")


def test_primary_outcomes_share_one_summary():
    outcomes = {"a": {"title": "A"}, "b": {"title": "B"}, "c": {"title": "C", "role": "secondary"}}
    spec = nma_spec(DATA | {"important": 1.2, "outcomes": outcomes}) | {"keep_standard": True}
    found = tables(run_ok(spec, data=TRIALS))
    assert [row[0].text for row in found["Summary of findings"].rows[::6]] == ["A", "B"]
    assert len(found["GRADE's groups over benefits and harms"].header) == 4
    assert len(found["Summary of findings: C"].rows) == 6


@settings(max_examples=5, deadline=None, derandomize=True, database=None)
@given(st.permutations("ABCDEF"), st.sampled_from("ABCDEF"), st.booleans(), st.integers(0, 99))
def test_order_names_reference_and_direction_change_no_level(letters, reference, mirrored, seed):
    def levels(results, names):
        rows = results.table("check", "concern").fillna({"estimate": 0}).itertuples()
        return {
            (frozenset([names[r.treatment], names[r.comparator]]), r.domain): r.estimate
            for r in rows
        }

    new = dict(zip(TRIALS["treatment"].unique(), letters, strict=True))
    table = TRIALS.replace({"treatment": new}).sample(frac=1, random_state=seed)
    if mirrored:
        table["events"] = table["n"] - table["events"]
    changed = rate(table, {"reference": reference}, {"better": "higher" if mirrored else "lower"})
    assert levels(changed, {n: n for n in letters}) == levels(rate(), new)
