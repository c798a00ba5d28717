"""The declarations. The functions are named, not imported, so that validating stays quick."""

from collections.abc import Iterator

from evirank import Measure, Metric, Quantity, hookimpl, options_schema


@hookimpl
def evirank_metrics() -> Iterator[Metric]:
    yield Metric(
        name="expected_regret",
        summary="The mean loss from choosing each instead of the true best; less is better.",
        compute="evirank_regret.methods:expected_regret",
        quantities={"expected_regret": Quantity(better="lower")},
        options_schema=options_schema(
            draws={
                "description": "How many times the effects are drawn.",
                "type": "integer",
                "minimum": 100,
                "maximum": 1_000_000,
                "default": 20_000,
            }
        ),
    )


@hookimpl
def evirank_measures() -> Iterator[Measure]:
    yield Measure(
        name="discrimination_slope",
        title="discrimination slope",
        summary="The mean predicted risk of those with the event, minus that of the others.",
        compute="evirank_regret.methods:discrimination_slope",
        better="higher",
        probabilities=True,
    )
