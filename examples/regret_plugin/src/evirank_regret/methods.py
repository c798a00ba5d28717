"""The methods."""

from evirank import Context, Sample


def expected_regret(context: Context) -> None:
    """Store E[best effect - own effect] on the analysis scale, with its Monte Carlo error."""
    draws = context.options["draws"]
    benefits = context.fit.draw_benefits(context.rng, draws)
    regret = benefits.max(axis=1, keepdims=True) - benefits
    context.add(
        "expected_regret",
        treatment=context.fit.treatments,
        estimate=regret.mean(axis=0),
        se=regret.std(axis=0, ddof=1) / draws**0.5,
    )
    context.describe(f"Expected regret was averaged over {draws:,} draws of all effects.")


def discrimination_slope(sample: Sample) -> float:
    """Judge one score in one cohort. evirank finds the covariance by a paired bootstrap."""
    return float(sample.score[sample.event].mean() - sample.score[~sample.event].mean())
