"""What the evidence explorer is given to look up."""

import pandas as pd

import evirank
from evirank import Check, Quantity
from evirank.report.explorer import explored
from tests.support.plugins import plugin_of
from tests.support.reports import run_star
from tests.support.running import RUNNER, nma_spec


def pair(results, treatment, comparator):
    (fit,) = explored(results)
    return fit["pairs"][fit["names"].index(treatment)][fit["names"].index(comparator)]


def test_every_study_faces_the_reference_whichever_way_it_was_typed():
    rows = [("one", "A", "B", 1.0, 0.5), ("two", "B", "A", -2.0, 0.5)]
    data = pd.DataFrame(rows, columns=["study", "treatment", "comparator", "effect", "se"])
    results = RUNNER.run(nma_spec(), data={"data": data})
    assert [line[:2] for line in pair(results, "B", "A")["studies"]] == [
        ["one", "-1.00 (-1.98 to -0.02)"],
        ["two", "-2.00 (-2.98 to -1.02)"],
    ]
    assert [line[2] for line in pair(results, "A", "B")["studies"]] == [1, 2]


def test_any_plugin_explains_a_comparison_by_the_meaning_of_its_rows():
    def compute(context):
        names = {"treatment": "A", "comparator": "P"}
        context.add("guess", **names, estimate=2.0, lower=1.0, upper=4.0)
        context.add("direct", **names, estimate=9.0)
        shares = [0.01, 0.02, 0.4, 0.3, 0.1, 0.09, 0.08]
        context.add("weight", **names, study=list("abcdefg"), estimate=shares)

    meanings = {"guess": Quantity(explains="estimate"), "weight": Quantity(explains="study_shares")}
    check = Check(name="mine", summary="Mine.", compute=compute, quantities=meanings)
    results = run_star(runner=evirank.Runner([plugin_of(check)]), checks={"mine": {"use": "mine"}})
    assert [line[:2] for line in pair(results, "P", "A")["estimate"]] == [
        ["Guess", "-2.00 (-4.00 to -1.00)"]
    ]
    shown = [" ".join(line[:2]) for line in pair(results, "A", "P")["study_shares"]]
    assert shown == ["c 40%", "d 30%", "e 10%", "f 9%", "g 8%", "2 others 3%"]
