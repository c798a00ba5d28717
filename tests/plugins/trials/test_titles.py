"""What a column's title says of its spread or its level. Expected values are derived here."""

import numpy as np
import pytest

import evirank
from tests.support.running import nma_spec, pairs, run_ok


@pytest.fixture
def read(tmp_path):
    def run(table, **options):
        (tmp_path / "d.csv").write_text(table, "utf-8")
        results = run_ok(nma_spec({"file": tmp_path / "d.csv", **options}, model="common"))
        return pairs(results).loc["A", "B"]

    return run


def of_cells(read, title):
    table = f'study,treatment,n,"{title}"\n1,A,100,3 (0.2)\n1,B,100,4 (0.2)'
    return read(table, use="arms", columns={"result": title})


@pytest.mark.parametrize("title", ["Mean (Std. Error)", "MeanSE", "mean (std err)", "Mean ± SEM"])
def test_a_standard_error_under_any_usual_title(read, title):
    assert of_cells(read, title)["se"] == pytest.approx(0.2 * np.sqrt(2))


@pytest.mark.parametrize("title", ["Pain", "Range of motion, mean (SD)", "Mean (Std Dev)"])
def test_a_standard_deviation_is_the_usual_spread(read, title):
    assert of_cells(read, title)["se"] == pytest.approx(0.02 * np.sqrt(2))


@pytest.mark.parametrize("title", ["Mean (IQR)", "Mean (variance)", "Sleep (SE), mean (SD)"])
def test_another_spread_or_a_doubtful_one_is_refused(read, title):
    with pytest.raises(evirank.SpecError, match="SD"):
        of_cells(read, title)


def test_a_title_above_the_arms_names_their_spread(read):
    table = ",Arms,,Size,,Mean (SE),\nstudy,t1,t2,n1,n2,Drug,Other\n1,A,B,100,100,3 (0.2),4 (0.2)"
    columns = {"treatment": ["t1", "t2"], "n": ["n1", "n2"], "result": ["Drug", "Other"]}
    assert read(table, use="arms", columns=columns)["se"] == pytest.approx(0.2 * np.sqrt(2))


@pytest.mark.parametrize(
    ("table", "use"),
    [
        ("study,treatment,comparator,MD (90% CI)\n1,A,B,1 (0 to 2)", "contrasts"),
        ("study,treatment,n,MD (90% CI)\n1,A,9,1 (0 to 2)\n1,B,9,1 (0 to 2)", "arms"),
        ("treatment,comparator,MD (90% CI)\nA,B,1 (0 to 2)", "league"),
    ],
)
def test_intervals_titled_with_another_level_are_refused(tmp_path, table, use):
    (tmp_path / "d.csv").write_text(table, "utf-8")
    step = {"use": use, "file": tmp_path / "d.csv", "columns": {"result": "MD (90% CI)"}}
    step |= {"measure": "MD", "better": "lower"}
    with pytest.raises(evirank.DataError, match=r"interval_level: 0\.9,"):
        run_ok({"data": {"data": step}, "metrics": {}, "checks": {}})
    run_ok({"data": {"data": step | {"interval_level": 0.9}}, "metrics": {}, "checks": {}})


def test_limits_may_be_titled_by_their_quantiles(read):
    table = "study,treatment,comparator,estimate,2.5% CrI,97.5% CrI\n1,A,B,1,0,2"
    found = read(table, columns={"lower": "2.5% CrI", "upper": "97.5% CrI"})
    assert found["se"] == pytest.approx(1 / 1.959964)


def test_a_direction_of_minus_one_is_not_a_missing_code(read):
    table = "study,treatment,n,mean,sd,direction\n1,A,100,3,1,-1\n1,B,100,4,1,-1"
    assert read(table, use="arms", columns={"direction": "direction"}, missing=[-1])["y"] == 1
