"""What the conformance kit cannot see under new names, because pairs are turned round."""

import numpy as np
import pandas as pd
import pytest

from tests.support.checks import run_check
from tests.support.paths import SPECS

TRIALS = pd.read_csv(SPECS / "data/elliott2007.csv")
NAMES = sorted(TRIALS["treatment"].unique())
REVERSED = dict(zip(NAMES, "ZYXWVU", strict=True))


def thresholds(names, **options):
    data = {"use": "arms", "measure": "OR", "better": "lower"}
    table, old = TRIALS.replace({"treatment": names}), {new: was for was, new in names.items()}
    results = run_check(table, "thresholds", {"reference": names["Placebo"]}, data, **options)
    found = {}
    for row in results.table("check", "threshold").to_dict("records"):
        a, b = old[row["treatment"]], old[row["comparator"]]
        ends = [(row["lower"], row["best_below"]), (row["upper"], row["best_above"])]
        ends = [(round(np.log(end), 7), old[best]) if end > 0 else None for end, best in ends]
        found[row.get("study"), a, b] = ends
    return found


def shares(names):
    data = {"use": "arms", "measure": "OR", "better": "lower"}
    table, old = TRIALS.replace({"treatment": names}), {new: was for was, new in names.items()}
    rows = run_check(table, "certainty", {}, data, important=1.2).table("check", "bias_share")
    return {
        (frozenset([old[row.treatment], old[row.comparator]]), row.risk): row.estimate
        for row in rows.itertuples()
    }


@pytest.mark.parametrize("letters", ["ZYXWVU", "CAFBED"])
def test_names_change_no_share(letters):
    theirs = shares(dict(zip(NAMES, letters, strict=True)))
    assert shares({name: name for name in NAMES}) == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize("by", ["study", "comparison"])
def test_names_change_no_threshold(by):
    ours, theirs = thresholds({name: name for name in NAMES}, by=by), thresholds(REVERSED, by=by)
    assert len(ours) == len(theirs) > 10
    for (study, a, b), ends in ours.items():
        if (study, a, b) in theirs:
            assert ends == theirs[study, a, b]
        else:
            assert ends == [end and (-end[0], end[1]) for end in theirs[study, b, a][::-1]]
