"""What rating GRISELDA's comparisons adds to its run: `python -m tests.benchmarks.certainty`.

The review has no ratings of risk of bias, so a second pair of runs has simulated ones.
"""

import itertools
import tempfile
import time
from dataclasses import replace

import yaml

import evirank
from evirank_builtin.trials import plugin as trials
from tests.support.paths import SPECS

REPEATS = 7


class RatedArms:
    """The `arms` reader, with a simulated rating for each study."""

    @evirank.hookimpl
    def evirank_readers(self):
        (arms,) = (reader for reader in trials.evirank_readers() if reader.name == "arms")

        def read(context):
            evidence = arms.function(context)
            ratings = {study: 1 + at % 5 % 3 for at, study in enumerate(evidence.studies)}
            return replace(evidence, ratings={"rob": ratings})

        yield replace(arms, name="rated_arms", compute=read)


def spec_of(reader, *, rated):
    spec = yaml.safe_load((SPECS / "griselda.yaml").read_text("utf-8"))
    data = spec["data"]["trials"]
    data |= {"use": reader, "file": str(SPECS / data["file"])}
    for outcome in () if rated else data["outcomes"].values():
        outcome.pop("important", None)
    return spec


def main():
    runner = evirank.Runner([RatedArms()])
    for reader, stored in itertools.product(("arms", "rated_arms"), (False, True)):
        seconds = {False: [], True: []}
        for rated in (False, True) * REPEATS:
            with tempfile.TemporaryDirectory() as folder:
                started = time.process_time()
                results = runner.run(spec_of(reader, rated=rated), out=folder if stored else None)
                seconds[rated].append(time.process_time() - started)
            assert not results.failed
        without, with_it = min(seconds[False]), min(seconds[True])
        what = f"{reader}, {'with store and report' if stored else 'in memory'}"
        print(f"{what}: {without:.2f} s, and {with_it:.2f} s rated: {with_it / without - 1:+.0%}")


if __name__ == "__main__":
    main()
