"""Running `dose_response` on the reference network."""

import pandas as pd

from tests.support.paths import REFERENCE
from tests.support.running import nma_spec, run_ok

DOSES = {
    "use": "arms",
    "measure": "OR",
    "better": "higher",
    "columns": {"treatment": "agent", "dose": "dose"},
}


def trials():
    return pd.read_csv(REFERENCE / "dose/antidepressants/data.csv")


def run_doses(frame, data=DOSES, metrics=None, checks=None, **options):
    return run_ok(nma_spec(data, metrics, checks, use="dose_response", **options), data=frame)
