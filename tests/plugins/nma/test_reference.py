"""`nma` and `p_score` against R's netmeta 3.2 and metafor 4.8, on nine published networks."""

import numpy as np
import pytest

import evirank
from tests.support import reference_networks as ref
from tests.support.running import analysis_scale, by_treatment, pairs, scalar

every_analysis = pytest.mark.parametrize(("case", "name"), ref.analyses())


@every_analysis
def test_contrasts(case, name):
    table = ref.run_analysis(case, name).table("fit", "study_effect")
    found = {}
    for row, y in zip(table.itertuples(), analysis_scale(table), strict=True):
        found[row.study, row.treatment, row.comparator] = (y, row.se)
        found[row.study, row.comparator, row.treatment] = (-y, row.se)
    records = ref.analysis(case, name)["contrasts"]
    assert len(table) == len(records)
    for r in records:
        pair = found[r["study"], r["treatment"], r["comparator"]]
        assert pair == pytest.approx((r["estimate"], r["se"]), abs=ref.tolerance(case))


@every_analysis
@pytest.mark.parametrize("model", ["common", "random"])
def test_effects_and_p_scores(case, name, model):
    results = ref.run_analysis(
        case, name, model=model, tau2="dl", metrics={"p": {"use": "p_score"}}
    )
    expected, tol = ref.analysis(case, name), ref.tolerance(case)
    ref.assert_pairs(results, expected[model], tol)
    scores = {record["treatment"]: record[model] for record in expected["p_scores"]}
    assert by_treatment(results, "p", "p_score") == pytest.approx(scores, abs=tol)


@every_analysis
@pytest.mark.parametrize("method", ["DL", "REML", "ML"])
def test_tau2(case, name, method):
    results = ref.run_analysis(case, name, tau2=method.lower())
    expected = ref.analysis(case, name)["tau2"][method]
    tol = ref.tolerance(case) if method == "DL" else 1e-5
    assert scalar(results, "tau2").estimate == pytest.approx(expected["tau2"], abs=tol)
    ref.assert_pairs(results, expected["vs_reference"], tol)


@every_analysis
def test_heterogeneity_and_prediction(case, name):
    results = ref.run_analysis(case, name, tau2="dl")
    expected, tol = ref.analysis(case, name), ref.tolerance(case)
    spread = expected["heterogeneity"]
    ref.assert_q(results, "q_total", spread["total"], tol)
    ref.assert_q(results, "q_within", spread["within_designs"], tol)
    ref.assert_q(results, "q_between", spread["between_designs"], tol)
    i2 = scalar(results, "i2")
    limits = [spread[key] for key in ("I2", "I2_lower", "I2_upper")]
    assert [i2.estimate, i2.lower, i2.upper] == pytest.approx(limits, abs=tol)
    found = pairs(results, "prediction")
    for record in expected["prediction"]["vs_reference"]:
        row = found.loc[record["treatment"], record["comparator"]]
        limits = np.log([row.lower, row.upper]) if row.scale == "log" else [row.lower, row.upper]
        assert list(limits) == pytest.approx([record["lower"], record["upper"]], abs=tol)
        assert row.df == expected["prediction"]["df"]


def test_repeated_arms_are_refused_as_in_netmeta():
    with pytest.raises(evirank.DataError, match=r"Berger \(2011\).*repeated_arms: merge"):
        ref.run_analysis("lopez2019", "MD_unpooled")


def test_double_zeros_within_a_multi_arm_study_do_not_stop_the_run():
    """netmeta drops such pairs one by one, and then refuses study 33 as incomplete."""
    results = ref.run_analysis("dong2013", "OR_drop_double_zero")
    frame, _ = ref.reader("dong2013", "OR")
    with_deaths = {str(study) for study, deaths in frame.groupby("id")["death"] if deaths.any()}
    assert set(results.table("fit", "study_effect")["study"]) == with_deaths
