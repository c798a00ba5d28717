"""`transitivity` on two sets of cohorts, against metafor's `rma` and `rma.mv`, and R's `anova`."""

import pandas as pd
import pytest

from tests.support.paths import REFERENCE, expected
from tests.support.running import run_ok, scalar
from tests.support.scores import PAPER, msc_spec


def close(value):
    return pytest.approx(value, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize(
    ("case", "column", "covariate"),
    [("heart4", "age", "age"), ("support2", "age", "age"), ("support2", "death180", "event_rate")],
)
def test_case_mix(case, column, covariate):
    given = expected(f"msc/{case}")["input"]
    wanted = expected(f"msc/{case}")["binary"]["network"]["transitivity"][column]
    columns = {role: given[role] for role in ("cohort", "outcome")}
    spec = msc_spec(
        {"columns": columns, "scores": given["direction"]}, reference=given["comparator"], **PAPER
    )
    spec["checks"] = {"check": {"use": "transitivity", "of": "fit", "covariates": [covariate]}}
    results = run_ok(spec, data=pd.read_csv(REFERENCE / "msc" / case / "data.csv"))

    def values(quantity, key, column="estimate"):
        return results.table("check", quantity).set_index(key)[column].dropna().to_dict()

    assert values("study_covariate", "study") == close(wanted["values"])
    for quantity, column, key in (
        ("pair_slope", "estimate", "slope"),
        ("pair_slope", "se", "se"),
        ("pair_slope", "p_value", "p"),
        ("pair_tau2", "estimate", "tau2"),
        ("pair_tau2", "studies", "n_cohorts"),
    ):
        theirs = {score: fit[key] for score, fit in wanted["per_contrast"].items() if fit}
        assert values(quantity, "treatment", column) == close(theirs)
    network = wanted["network"]
    assert values("slope", "treatment") == close(network["slope"])
    assert values("slope", "treatment", "se") == close(network["se"])
    row = scalar(results, "slope_test", "check")
    assert [row.estimate, row.df, row.p_value] == close([network[k] for k in ("wald", "df", "p")])
    row = scalar(results, "balance", "check")
    found = [row.estimate, row.df, row.df_denominator, row.p_value]
    assert found == close([wanted["anova"][key] for key in ("F", "df1", "df2", "p")])
