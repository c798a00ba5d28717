"""The `meta_regression` estimator."""

from dataclasses import replace

import numpy as np

from evirank import Context, DataError, Evidence, Fault, Fit, count, label_array, listing
from evirank_builtin.adapters.estimators import inputs
from evirank_builtin.adapters.estimators.heterogeneity_rows import add_predictions, requested_tau2
from evirank_builtin.adapters.estimators.rare_events.sparseness import report_empty_links
from evirank_builtin.adapters.estimators.regression import findings, rows
from evirank_builtin.adapters.estimators.regression.covariates import Columns, read_covariate
from evirank_builtin.adapters.estimators.regression.fitting import Model, fit_regression


def estimate(context: Context) -> Fit:
    """Regress the effects on study covariates, and return them at the values of `at`."""
    options, offered = context.options, inputs.evidence_of(context)
    evidence, columns = _complete_cases(context, inputs.informative(context, offered), offered)
    report_empty_links(context, evidence, "the zero-cell correction")
    common_slope = options["slopes"] == "common"
    if common_slope and len(evidence.treatments) > 2 and "reference" not in options:
        raise context.spec_error(
            "a common slope applies to every treatment against the reference, so the results "
            "depend on which that is; state 'reference'",
            "slopes",
        )
    columns.refuse_too_many(context, 1 if common_slope else len(evidence.treatments) - 1)
    model = Model(
        columns=columns,
        at=columns.point(context, options["at"]),
        reference=inputs.reference_of(context, evidence.treatments, inputs.most_studied(evidence)),
        common_slope=common_slope,
        tau2=requested_tau2(context),
        knapp_hartung=options["test"] == "knapp_hartung",
    )
    fitted = fit_regression(evidence, model)
    findings.describe_model(context, fitted)
    rows.add_slopes(context, fitted)
    rows.add_tests(context, fitted)
    rows.add_heterogeneity(context, fitted)
    rows.add_lines(context, fitted)
    rows.add_effects_as_studied(context, fitted, evidence)
    add_predictions(context, fitted.fit, fitted.regression.reduced.model.df)
    findings.report_doubts(context, fitted)
    return replace(fitted.fit, offered=offered)


def _complete_cases(
    context: Context, evidence: Evidence, offered: Evidence
) -> tuple[Evidence, Columns]:
    """Leave out the studies that lack a covariate, and refuse a network that falls apart."""
    covariates = [read_covariate(context, evidence, name) for name in context.options["covariates"]]
    studies, keep = label_array(evidence.studies), np.ones(len(evidence.studies), dtype=bool)
    inputs.connected_network(evidence, offered)
    for covariate in covariates:
        keep &= covariate.present
        if lacking := list(studies[~covariate.present]):
            context.warn(
                "covariate_missing",
                f"Excluded {len(lacking):,} of {count(len(studies), 'study', 'studies')} with no "
                f"value of {covariate.name}: {listing(lacking, None)}.",
            )
    kept = evidence.subset(keep)
    if not keep.all():
        try:
            inputs.connected_network(kept)
        except DataError as error:
            cause = f"without {listing(studies[~keep])}, where a covariate is missing"
            raise DataError(Fault(kept.source, f"{cause}, {error.faults[0].message}")) from None
    inputs.report_lost_treatments(context, evidence, kept)
    return kept, Columns([covariate.where(keep) for covariate in covariates], kept.studies)
