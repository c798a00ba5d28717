"""`evirank init` on other programs' files: invented look-alikes, and the real ones if present."""

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

from evirank.cli import main
from tests.support.paths import SHARED, needs_shared
from tests.support.running import pairs, run_ok

REAL = SHARED / "other_programs"


@pytest.fixture
def drafted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def draft(file):
        if isinstance(file, str):
            (tmp_path / "d.txt").write_text(file)
            file = tmp_path / "d.txt"
        ran = CliRunner().invoke(main, ["init", str(file)])
        assert ran.exit_code == 0, ran.output
        return yaml.safe_load((tmp_path / "spec.yaml").read_text("utf-8"))

    return draft


def run_draft(spec, measure=None, **estimator):
    for step in spec["data"].values():
        step |= {"better": "lower", "measure": step["measure"] or measure}
    for step in spec["estimators"].values():
        step |= estimator
    return run_ok(spec | {"metrics": {}, "checks": {}})


def effect(results, treatment, comparator):
    rows = results.table(quantity="effect").set_index(["treatment", "comparator"])
    return rows.loc[(treatment, comparator), "estimate"]


def test_two_trials_of_one_author_stay_apart(drafted):
    table = "author,year,treatment,events,n\nAsh,2012,A,1,9\nAsh,2012,P,2,9\n"
    table += "Ash,2016,B,3,9\nAsh,2016,P,4,9"
    studies = run_draft(drafted(table), "OR").table(quantity="study_effect")["study"]
    assert list(studies) == ["Ash 2012", "Ash 2016"]


def test_percentages_get_their_role(drafted):
    spec = drafted("Study,Treatment,N,Responders (%)\nS,A,120,45\nS,P,118,31")
    assert effect(run_draft(spec, "RR"), "A", "P") == pytest.approx(54 / 120 / (37 / 118))


def test_pairwise_is_read_by_its_own_columns(drafted):
    header = "studlab,treat1,treat2,TE,seTE,event1,n1,event2,n2,"
    header += "treatment1,treatment2,treatment3,n1.orig,r1,r2,r3,n3"
    rows = ["A,B,0,1,1,10,2,20", "A,P,0,1,1,10,9,30", "B,P,0,1,2,20,9,30"]
    spec = drafted("\n".join([header, *(f"S,{row},A,B,P,10,5,5,5,30" for row in rows)]))
    assert effect(run_draft(spec, "RR"), "B", "P") == pytest.approx(1 / 3)


def test_a_header_that_fits_two_conventions_leaves_the_direction_open(drafted):
    (step,) = drafted("study,t1,t2,logOR,selogOR\n1,A,B,-1,1")["data"].values()
    assert step["columns"]["treatment"] is step["columns"]["comparator"] is None


def test_it_asks_whether_positive_effects_are_logged(drafted):
    (step,) = drafted("study,treatment,comparator,effect,se\n1,A,B,0.7,0.1")["data"].values()
    assert step["logged"] is None


def test_stata_files_are_read_by_their_labels(drafted, tmp_path):
    frame = pd.DataFrame({"study": [1, 1], "trt": pd.Categorical(["A", "P"]), "mean": [1.5, 1.0]})
    frame.assign(SD=1.0, count=9).to_stata(tmp_path / "d.dta", write_index=False)
    assert effect(run_draft(drafted(tmp_path / "d.dta"), "MD"), "A", "P") == pytest.approx(0.5)


def test_differences_in_the_winbugs_layout(drafted):
    table = "t[,1] t[,2] t[,3] y[,2] y[,3] se[,2] se[,3] na[] V[]\n"
    table += "1 2 3 -2 -1 0.5 0.4 3 0.09\n1 4 NA 1 NA 0.3 NA 2 NA\nEND\n"
    rows = pairs(run_draft(drafted(table), "MD"), step="outcome")
    assert tuple(rows.loc[("2", "3"), ["estimate", "se"]]) == pytest.approx(
        (-1, (0.25 + 0.16 - 0.18) ** 0.5)
    )
    assert tuple(rows.loc[("4", "1"), ["estimate", "se"]]) == pytest.approx((1, 0.3))


def test_exposure_is_person_time(drafted):
    (step,) = drafted("study,treatment,responders,exposure,sampleSize\nS,A,1,9,5\nS,B,2,9,5")[
        "data"
    ].values()
    assert step["columns"]["time"] == "exposure"


def test_cochrane_analyses_of_one_name_stay_apart_with_their_own_settings(drafted, tmp_path):
    keys = "Analysis group,Analysis number,Analysis name"
    (tmp_path / "x-data-rows.csv").write_text(
        f"{keys},Study,Experimental cases,Experimental N,Control cases,Control N\n"
        "1,1,Death,S,2,10,5,10\n2,1,Death,S,2,10,5,10\n"
    )
    (tmp_path / "x-overall-estimates-and-settings.csv").write_text(
        f"{keys},Statistical method,Effect measure,Analysis model,Swap event and non-event\n"
        "1,1,Death,IV,Risk Ratio,Fixed effect,false\n2,1,Death,IV,Risk Ratio,Fixed effect,true\n"
    )
    rows = run_draft(drafted(tmp_path / "x-data-rows.csv")).table(quantity="effect")
    assert list(rows.query("comparator == 'Control'")["estimate"]) == pytest.approx([2 / 5, 8 / 5])


@needs_shared
@pytest.mark.parametrize(
    ("file", "measure", "pair", "wanted"),
    [
        ("pw_linde_loss.csv", "OR", ("Hypericum", "Placebo"), 0.73),
        ("pw_franchini.csv", "MD", ("Pramipexole", "Placebo"), -1.81),
        ("tsd2-5.data.txt", "MD", ("2", "1"), -1.81),
    ],
)
def test_real_networks(drafted, file, measure, pair, wanted):
    assert effect(run_draft(drafted(REAL / file), measure), *pair) == pytest.approx(
        wanted, abs=5e-3
    )


@needs_shared
@pytest.mark.parametrize(
    ("file", "measure", "studies"),
    [
        ("smoking.dta", "OR", 24),
        ("tsd2-1.data.txt", "OR", 22),
        ("tsd2-2.data.txt", "IRR", 10),
    ],
)
def test_real_files_are_read(drafted, file, measure, studies):

    assert run_draft(drafted(REAL / file), measure).steps["outcome"].about["studies"] == studies


@needs_shared
def test_revman_5(drafted):
    results = run_draft(drafted(REAL / "Fleiss1993_CR.csv"))
    rows = results.table(quantity="effect").query("comparator == 'Control'")
    wanted = [[0.89686556, 0.8405144, 0.95699471], [-0.70938839, -1.25848502, -0.16029176]]
    np.testing.assert_allclose(rows[["estimate", "lower", "upper"]], wanted, atol=1e-7)
    assert len(results.table(quantity="arm_mean")) == 10


@needs_shared
def test_each_cochrane_analysis_equals_the_reviews_own(drafted):
    spec = drafted(REAL / "CD016297-data-rows.csv")
    settings = pd.read_csv(REAL / "CD016297-overall-estimates-and-settings.csv")
    settings = settings.set_index(["Analysis group", "Analysis number"])
    compared = 0
    for name, step in spec["estimators"].items():
        reader = spec["data"][step["of"]]
        (entry,) = reader["arm_names"]
        wanted = settings.loc[entry["where"]["Analysis group"], entry["where"]["Analysis number"]]
        if wanted["Overall estimates"] and wanted["Mean"] == wanted["Mean"]:
            results = run_draft({"data": {step["of"]: reader}, "estimators": {name: step}})
            row = pairs(results, step=name).loc[tuple(entry["treatments"])]
            found = list(row[["estimate", "lower", "upper"]])
            assert found == pytest.approx(
                list(wanted[["Mean", "CI start", "CI end"]]), rel=1e-3, abs=1e-4
            ), name
            compared += 1
    assert compared > 70
