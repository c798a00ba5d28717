"""`pairwise` and `node_split` on two comparisons of scores, against R's pROC and metafor."""

import numpy as np
import pytest

from tests.support.checks import either_way
from tests.support.paths import REFERENCE, expected
from tests.support.running import run_ok, scalar
from tests.support.scores import PAPER, msc_spec


@pytest.mark.parametrize("case", ["heart4", "support2"])
def test_direct_and_indirect_evidence(case):
    given, truth = expected(f"msc/{case}")["input"], expected(f"msc/{case}")["binary"]
    data = {
        "file": str(REFERENCE / "msc" / case / "data.csv"),
        "columns": {role: given[role] for role in ("cohort", "outcome")},
        "scores": given["direction"],
    }
    checks = {use: {"use": use, "of": "fit"} for use in ("network", "pairwise", "node_split")}
    results = run_ok(msc_spec(data, reference=given["comparator"], **PAPER) | {"checks": checks})
    names = ("estimate", "difference", "se", "p")
    for key, rows in {
        "direct": ("pairwise", "direct"),
        "direct_pooled_tau2": ("node_split", "direct"),
        "indirect": ("node_split", "indirect"),
        "split_test": ("node_split", "difference"),
        "network": ("node_split", "network"),
    }.items():
        found = either_way(results.table(*rows))
        for pair in truth["network"]["pairs"].values():
            values = found.get((pair["b"], pair["a"]), [np.nan] * 3)
            record = pair[key] or dict.fromkeys(["estimate", "se"], np.nan)
            numbers = [record[name] for name in names if name in record]
            assert values[: len(numbers)] == pytest.approx(
                numbers, rel=1e-8, abs=1e-12, nan_ok=True
            ), (key, pair)
    patients = sum(cohort["n"] for cohort in truth["cohorts"].values() if not cohort["excluded"])
    assert scalar(results, "n_participants", "network").estimate == patients
