"""How much work a check takes on."""

from evirank import Context, Fit, NotApplicable, count
from evirank_builtin.adapters.checks.pairs import evidence_in

_REFIT_OVERHEAD = 200
"""What any refit costs, in studies."""


def limit_work(context: Context, work: float, standard: float, named: float, what: str) -> None:
    """Stop above the limit for a `standard` step, or the higher one for a step that is `named`."""
    if work > named:
        raise NotApplicable(f"{what} would be more than {context.step.plugin.name} can take on")
    if context.step.automatic and work > standard:
        raise NotApplicable(f"{what} would be slow; name it under checks to run it")


def limit_refits(context: Context, fit: Fit, refits: int) -> None:
    """Stop if running the fit's estimator so many times would take too long."""
    studies = len(evidence_in(fit).studies)
    standard = 500_000 if fit.linear else 30_000
    what = f"{count(refits, 'refit')} of {studies:,} {fit.outcome.nouns.studies}"
    limit_work(context, refits * (studies + _REFIT_OVERHEAD), standard, 1e8, what)
