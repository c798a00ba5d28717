"""Summaries of cohorts whose missing scores have been imputed. All here can go to a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evirank.arrays import Floats
from evirank.cohorts import CohortSummary, Patients, Remark
from evirank.wording import count, listing
from evirank_builtin.scores.complete_cases import complete, in_fixed_order, with_outcome
from evirank_builtin.scores.maths.censoring import nelson_aalen
from evirank_builtin.scores.performance import CohortTask, summary_of

_SPARE_ROWS = 5


@dataclass(frozen=True, kw_only=True)
class Imputation:
    """One completed data set: of one cohort, or of several that lend each other scores."""

    jobs: Sequence[CohortTask]
    using: Sequence[str]
    cycles: int
    seed: np.random.SeedSequence


def summarise_imputed(imputation: Imputation) -> list[CohortSummary]:
    """Impute from the other scores and the outcome. Which scores are present is fixed before."""
    jobs, using = imputation.jobs, imputation.using
    loaded = [with_outcome(job.load(), job.rules) for job in jobs]
    cohorts = [in_fixed_order(patients, using) for patients, _ in loaded]
    scores = sorted({name for patients in cohorts for name in patients.scores})
    matrix = np.vstack([_matrix(patients, scores, using) for patients in cohorts])
    enough = (~np.isnan(matrix)).sum(axis=0) >= matrix.shape[1] + _SPARE_ROWS
    if not enough[: len(scores)].all():
        return []

    from evirank_builtin.scores.chained_equations import completed

    filled = completed(matrix[:, enough], imputation.cycles, np.random.default_rng(imputation.seed))
    parts = np.split(filled, np.cumsum([patients.event.size for patients in cohorts])[:-1])
    unused = [name for at, name in enumerate(using, len(scores)) if not enough[at]]
    idle = [Remark("predictor_unused", listing(unused, None))] if unused else []
    summaries = []
    for job, patients, (_, remarks), part in zip(jobs, cohorts, loaded, parts, strict=True):
        # A cohort with no score of its own has nothing to be imputed from but its outcome.
        wanted = [s for s in scores if s not in job.rules.developed and patients.scores]
        whole = replace(patients, scores={name: part[:, scores.index(name)] for name in wanted})
        summaries.append(summary_of(job, whole, [*_remarks(patients, wanted, remarks), *idle]))
    return summaries


def _matrix(patients: Patients, scores: Sequence[str], using: Sequence[str]) -> Floats:
    absent = np.full(patients.event.size, np.nan)
    columns = [patients.scores.get(name, absent) for name in scores]
    columns += [*(patients.columns[name] for name in using), patients.event]
    if patients.time is not None:  # White and Royston (2009), Statistics in Medicine 28, 1982-1998.
        columns.append(nelson_aalen(patients.time, patients.event == 1))
        if patients.competing is not None:
            columns += [patients.competing * 1.0, nelson_aalen(patients.time, patients.competing)]
    return np.column_stack(columns)


def _remarks(patients: Patients, scores: Sequence[str], earlier: list[Remark]) -> list[Remark]:
    size, remarks = patients.event.size, earlier
    if invented := [name for name in scores if name not in patients.scores]:
        remarks = [remark for remark in earlier if not remark.code.startswith("score_")]
        remarks.append(Remark("scores_invented", listing(invented, None)))
    if lacking := size - complete(patients)[0].event.size:
        remarks.append(Remark("rows_imputed", f"{lacking:,} of {count(size, 'patient')}"))
    return remarks
