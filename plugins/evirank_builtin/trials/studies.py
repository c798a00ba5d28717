"""Steps that both trial readers take in turning rows into blocks of studies."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from evirank import Block, Context, DataError, Evidence, Fault
from evirank.arrays import Bools, Ints, Labels
from evirank.wording import count, listing
from evirank_builtin.engine.maths.network import is_singular
from evirank_builtin.tables.labels import encode
from evirank_builtin.tables.sheet import Sheet
from evirank_builtin.trials.plugin import MAX_ARMS, MAX_TREATMENTS

_MANY_LEFT_OUT = 0.1
_VARIANCES = (1e-100, 1e100)


def refuse_beyond_limits(sheet: Sheet, studies: Labels, treatments: Labels) -> None:
    """Refuse too many treatments, or arms in a study, before their square is allocated."""
    names, treatment = encode(treatments)
    if len(names) <= MAX_ARMS:
        return
    labels, study = encode(studies)
    if len(names) > MAX_TREATMENTS:
        message = f"there are {len(names):,} treatments, and the limit is {MAX_TREATMENTS:,}"
        raise DataError(Fault(sheet.source, f"{message}; is the treatment's column the right one?"))
    arms = np.bincount(np.unique(study * len(names) + treatment) // len(names))
    if arms.max() > MAX_ARMS:
        message = f"{labels[arms.argmax()]!r} has {arms.max()} arms, and the limit is {MAX_ARMS}"
        raise DataError(Fault(sheet.source, f"{message}; is the study's column the right one?"))


def batches(study: Ints, treatment: Ints) -> Iterator[Ints]:
    """Yield, for each number of arms k, the (n, k) positions of the studies' arms in order."""
    order = np.lexsort((treatment, study))
    size = np.bincount(study)[study[order]]
    for arms in np.flatnonzero(np.bincount(size)):
        yield order[size == arms].reshape(-1, arms)


def refuse_singular(sheet: Sheet, block: Block, rows: Ints, treatments: Sequence[str]) -> None:
    """Refuse the studies whose standard errors no set of arms can produce."""
    largest = np.abs(block.covariance).max(axis=(1, 2))
    extreme = (largest < _VARIANCES[0]) | (largest > _VARIANCES[1])
    for at in np.flatnonzero(extreme | is_singular(block.covariance)):
        covariance, arms = block.covariance[at], block.arms[at]
        message = "the variance is 0 or too extreme to compute with"
        if len(arms) > 2 and not extreme[at]:
            own = covariance.diagonal()
            pairs = (own[:, None] + own - 2 * covariance).sum(axis=1)
            implied = (pairs - pairs.sum() / (2 * len(arms) - 2)) / (len(arms) - 2)
            message = (
                "its arms' variances differ by too large a factor to compute with"
                if implied.min() > -1e-9 * implied.max()
                else f"no {len(arms)} arms can have these standard errors: they imply a "
                f"variance of {implied.min():.3g} for {treatments[arms[implied.argmin()]]}, and "
                "correlated arms cannot explain that (the covariance is not positive definite)"
            )
        sheet.refuse(rows[at], "", message)


def report_incomplete(
    context: Context, studies: Labels, items: Labels, partial: Bools, what: str
) -> None:
    """Report the arms or comparisons that lack numbers; those with half of them get a warning."""
    if (absent := ~partial).any():
        message = f"Left out {count(absent.sum(), what)} with no result for this outcome"
        context.note("missing_outcome", f"{message}: {by_study(studies[absent], items[absent])}.")
    if partial.any():
        message = f"Left out {count(partial.sum(), what)} whose result is incomplete"
        context.warn(
            "incomplete_result", f"{message}: {by_study(studies[partial], items[partial])}."
        )


def by_study(studies: Labels, items: Labels) -> str:
    """Return "Oak (A, B) and Elm (A)"."""
    grouped: dict[str, list[str]] = {}
    for study, item in zip(studies, items, strict=True):
        grouped.setdefault(study, []).append(item)
    return listing((f"{study} ({', '.join(own)})" for study, own in grouped.items()), None)


def report_single_arms(context: Context, studies: Iterable[str]) -> None:
    """Report the studies that have nothing to compare."""
    if names := list(dict.fromkeys(studies)):
        message = "Excluded, being left with only one treatment"
        context.note("single_arm", f"{message}: {listing(names, None)}.")


def report_studies_left_out(context: Context, listed: Labels, evidence: Evidence) -> None:
    """Count in studies what the other findings name by arm or by row."""
    studies = dict.fromkeys(listed.tolist())
    if len(studies) > len(evidence.studies):
        kept = set(evidence.studies)
        gone = [study for study in studies if study not in kept]
        # What the spec itself excludes is no cause for doubt.
        serious = len(gone) > _MANY_LEFT_OUT * len(studies)
        (context.warn if serious and not context.options["exclude_treatments"] else context.note)(
            "studies_left_out",
            f"{len(gone):,} of {count(len(studies), 'study', 'studies')} "
            f"{'gives' if len(gone) == 1 else 'give'} no comparison on this outcome: "
            f"{listing(gone)}.",
        )


def report_emptied(context: Context, before: Iterable[str], after: Iterable[str]) -> None:
    """Report the studies of which `exclude_treatments` leaves nothing."""
    kept = set(after)
    if gone := [study for study in dict.fromkeys(before) if study not in kept]:
        context.note(
            "studies_emptied",
            f"Without the excluded treatments, no comparison is left in {listing(gone, None)}.",
        )


def report_lost(context: Context, source: str, before: Iterable[str], after: Iterable[str]) -> None:
    """Report the treatments that left the network, and refuse a network that is empty."""
    if not (kept := set(after)):
        raise DataError(Fault(source, "no study has results for two different treatments"))
    if lost := sorted(set(before) - kept - {""}):
        context.warn(
            "treatment_lost", f"With no comparison left, the network loses {listing(lost, None)}."
        )
