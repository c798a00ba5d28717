"""A multiverse gives what its analyses give when each is written as a spec."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import evirank
from evirank_builtin.robustness.maths import explained_shares
from tests.support.pictures import faults
from tests.support.running import RUNNER, by_treatment, messages, nma_spec, pairs, run_nma, run_ok
from tests.support.scores import msc_spec, simulated_patients
from tests.support.simulated import simulated_arms

ARMS = simulated_arms(16, 4, seed=3, tau=0.8)
REFERENCE = min(ARMS["treatment"])
FILTERS = [{}, {"year": {"min": 2000}}, {"year": {"max": 2010}}]


def multiverse(**choices):
    checks = {"all": {"use": "multiverse", "choices": choices}}
    return run_nma(ARMS, {"use": "arms"}, checks=checks, reference=REFERENCE)


def test_the_summaries_are_those_of_the_separate_analyses():
    results, ranks, effects = multiverse(model=["random", "common"], filter=FILTERS), [], []
    for model, rule in product(["random", "common"], FILTERS):
        data, metrics = {"use": "arms", "filter": rule}, {"p": {"use": "p_score"}}
        own = run_nma(ARMS, data, metrics=metrics, model=model)
        ranks.append(pd.Series(by_treatment(own, "p", "p_score")).rank(ascending=False))
        effects.append(pairs(own)["y"].xs(REFERENCE, level="comparator"))
    ranks, effects = pd.DataFrame(ranks), pd.DataFrame(effects)
    assert by_treatment(results, "all", "share_first") == pytest.approx(dict((ranks == 1).mean()))
    for quantity, values in (("rank_range", ranks), ("effect_range", effects)):
        table = results.table("all", quantity).set_index("treatment")
        assert dict(table["lower"]) == pytest.approx(dict(values.min()))
        assert dict(table["upper"]) == pytest.approx(dict(values.max()))
    assert not faults(results.figure("all", "multiverse"))


def test_what_cannot_be_fitted_is_counted_and_named():
    results = multiverse(model=["random", "common"], tau2=["dl", 0.1], filter=[None, {"year": 1}])
    assert list(results.table("all", "n_analyses")["estimate"]) == [3, 5]
    assert "5 of 8 analyses" in messages(results, "not_fitted")
    assert "a common effect and tau² set to 0.1" in list(
        results.table("all", "not_fitted")["choices"]
    )


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"modle": ["common"]}, r"choices.modle\[0\]: .*did you mean 'model'"),
        ({"tau2": ["dl", "rml"]}, r"choices.tau2\[1\]: .*did you mean 'reml'"),
        ({"better": ["higher"]}, "change the question"),
        (
            {"tau2": list(range(100)), "filter": [{"year": y} for y in range(100)]},
            "10,000 analyses",
        ),
    ],
)
def test_a_faulty_choice_is_refused_before_any_data_are_read(choices, words):
    spec = nma_spec({"use": "arms"}, checks={"all": {"use": "multiverse", "choices": choices}})
    with pytest.raises(evirank.SpecError, match=words):
        RUNNER.plan(spec, ["data"])


def test_shares_are_those_of_an_analysis_of_variance():
    chosen = np.array(list(product([0, 1], repeat=3)))
    values = chosen @ np.array([[2.0], [1.0], [0.0]])
    assert explained_shares(chosen, values) == pytest.approx([0.8, 0.2, 0])


def test_a_refusal_of_patient_data_is_not_quoted():
    spec = msc_spec()
    choices = {"filter": [None, {"cohort": "Nowhere"}]}
    spec["checks"] = {"all": {"use": "multiverse", "of": "fit", "choices": choices}}
    results = run_ok(spec, data=simulated_patients())
    (reason,) = results.table("all", "not_fitted")["reason"]
    assert "may quote patient data" in reason
