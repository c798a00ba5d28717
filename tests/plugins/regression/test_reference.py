"""`meta_regression` against metafor 4.8: `rma` on the BCG trials, `rma.mv` on two networks."""

import numpy as np
import pandas as pd
import pytest

from tests.support import reference_networks as ref
from tests.support.paths import REFERENCE, expected
from tests.support.running import analysis_scale, messages, pairs, run_nma, scalar

BCG_FITS = expected("metareg/bcg")["fits"]


def run_bcg(fit):
    frame = pd.read_csv(REFERENCE / "metareg/bcg/data.csv")
    effects = pd.DataFrame(expected("metareg/bcg")["effects"])
    frame = frame.assign(study=effects.study, effect=effects.estimate, variance=effects.variance)
    method = {"model": "common"} if fit["method"] == "EE" else {"tau2": fit["method"].lower()}
    return run_nma(
        frame,
        {"measure": "RR"},
        use="meta_regression",
        covariates=fit["moderators"],
        at={name: "alternate" if name == "alloc" else 0 for name in fit["moderators"]},
        test={"z": "z", "knha": "knapp_hartung"}[fit["test"]],
        **method,
    )


@pytest.mark.parametrize(
    "fit", BCG_FITS, ids=lambda fit: "-".join([*fit["moderators"], fit["method"], fit["test"]])
)
def test_bcg(fit):
    results = run_bcg(fit)
    terms = {"intercept": pairs(results).loc["Treatment", "Control"]}
    for _, row in results.table("fit", "slope").iterrows():
        assert (row.treatment, row.comparator) == ("Treatment", "Control")
        terms[row.covariate + row.get("level", "")] = row
    assert set(terms) == {record["term"] for record in fit["coefficients"]}
    for record in fit["coefficients"]:
        row = terms[record["term"]]
        found = [*np.log([row.estimate, row.lower, row.upper]), row.se, row.p_value]
        wanted = [record[key] for key in ("estimate", "lower", "upper", "se", "p")]
        assert found == pytest.approx(wanted, abs=1e-8)
    for quantity, key in (("tau2", "tau2"), ("i2", "I2"), ("r2", "R2")):
        wanted = pytest.approx(ref.nan_for_null(fit[key]), abs=1e-8, nan_ok=True)
        assert scalar(results, quantity).estimate == wanted
    ref.assert_q(results, "q_total", fit["QE"], 1e-8)
    if fit["moderators"]:
        row, test = scalar(results, "omnibus"), fit["QM"]
        assert (row.df, row.df_denominator) == (test["df"], test["df_denominator"])
        assert (row.estimate, row.p_value) == pytest.approx((test["statistic"], test["p"]), 1e-8)


def run_network(case, name, slopes, method):
    block = ref.analysis(case, name)["regression"]
    results = ref.run_analysis(
        case,
        name,
        use="meta_regression",
        covariates=[block["covariate"]],
        at={block["covariate"]: block["centre"]},
        slopes={"common_slope": "common", "treatment_slopes": "by_treatment"}[slopes],
        test="z",
        **({"model": "common"} if method == "common" else {"tau2": method.lower()}),
    )
    return results, block[slopes][method]


@pytest.mark.parametrize("method", ["common", "REML", "ML"])
@pytest.mark.parametrize(
    ("case", "name", "slopes"),
    [
        ("smoking", "OR", "common_slope"),
        ("smoking", "OR", "treatment_slopes"),
        ("linde2015", "response", "common_slope"),
    ],
)
def test_networks(case, name, slopes, method):
    results, wanted = run_network(case, name, slopes, method)
    tol = 1e-8 if method == "common" else 1e-5
    assert scalar(results, "tau2").estimate == pytest.approx(wanted["tau2"], abs=tol)
    ref.assert_pairs(results, wanted["intercepts"], tol)
    table = results.table("fit", "slope")
    names = [name if isinstance(name, str) else None for name in table.treatment]
    found = dict(zip(names, zip(analysis_scale(table), table.se, strict=True), strict=True))
    assert len(found) == len(wanted["slopes"])
    for r in wanted["slopes"]:
        assert found[r["treatment"]] == pytest.approx((r["estimate"], r["se"]), abs=tol)
    ref.assert_q(results, "omnibus", wanted["slope_test"], tol)
    ref.assert_q(results, "q_total", wanted["residual"], 1e-8)


def test_a_slope_that_is_not_identified_is_named():
    """metafor refuses this design; netmetareg drops NRI's slope, which leaves the rest right."""
    results, wanted = run_network("linde2015", "response", "treatment_slopes", "REML")
    theirs = wanted["netmetareg"]
    assert scalar(results, "tau2").estimate == pytest.approx(theirs["tau2"], abs=1e-5)
    slopes = results.table("fit", "slope")
    assert list(slopes.treatment[slopes.estimate.isna()]) == ["NRI"]
    assert "NRI" in messages(results, "slope_not_identified")
    effects, terms = pairs(results), {r["term"]: r for r in theirs["coefficients"]}
    assert np.isnan(effects.loc["NRI"].estimate).all()
    row, record = effects.loc["TCA", "Placebo"], terms["TCA"]
    assert (row.y, row.se) == pytest.approx((record["estimate"], record["se"]), abs=1e-5)
    assert scalar(results, "effect_as_studied").treatment == "NRI"
