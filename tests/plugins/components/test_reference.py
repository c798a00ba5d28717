"""`component_nma` against `netcomb` and `discomb` of R's netmeta 3.2."""

import pytest

from tests.support import reference_networks as ref
from tests.support.running import analysis_scale, messages, run_nma, scalar


@pytest.mark.parametrize("model", ["common", "random"])
@pytest.mark.parametrize("block", ["additive", "additive_no_inactive", "disconnected"])
def test_linde2016(block, model):
    wanted, tol = ref.analysis("linde2016", "OR")["components"][block], ref.tolerance("linde2016")
    frame, data = ref.reader("linde2016", "OR")
    results = run_nma(
        frame,
        data | {"exclude_studies": wanted.get("dropped_studies", [])},
        use="component_nma",
        inactive=wanted["inactive"] or [],
        reference="Placebo",
        model=model,
        tau2="dl",
    )
    ref.assert_pairs(results, wanted[model]["vs_reference"], tol)
    table = results.table("fit", "component")
    table = table.assign(y=analysis_scale(table)).set_index("component")
    assert len(table) == len(wanted[model]["components"])
    for record in wanted[model]["components"]:
        row = table.loc[record["component"]]
        assert (row.y, row.se) == pytest.approx((record["estimate"], record["se"]), abs=tol)
    tau2 = wanted["tau2"] if model == "random" else 0
    assert scalar(results, "tau2").estimate == pytest.approx(tau2, abs=tol)
    assert scalar(results, "i2").estimate == pytest.approx(wanted["I2"], abs=tol)
    ref.assert_q(results, "q_total", wanted["additive"], tol)
    assert bool(messages(results, "linked_by_components")) == (block == "disconnected")
    if block != "disconnected":
        ref.assert_q(results, "q_standard", wanted["standard"], tol)
        ref.assert_q(results, "q_additivity", wanted["difference"], tol)
