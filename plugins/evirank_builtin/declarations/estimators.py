"""The estimators of trial data."""

from collections.abc import Iterator
from functools import partial

from evirank import Estimator, Step, hookimpl, options_schema, suggest
from evirank_builtin.declarations import options as shared

_ADAPTERS = "evirank_builtin.adapters.estimators"

CATEGORICAL = shared.names("Covariates whose numbers are codes for categories. Text always is.")


@hookimpl
def evirank_estimators() -> Iterator[Estimator]:
    yield Estimator(
        name="nma",
        summary="Frequentist network meta-analysis by generalised least squares.",
        citation="Rücker G (2012). Network meta-analysis, electrical networks and graph theory. "
        "Research Synthesis Methods 3, 312-324.",
        compute=f"{_ADAPTERS}.nma:estimate",
        gives={"evidence", "linear", "network"},
        max_inputs=None,
        plan=plan_estimator,
        options_schema=options_schema(
            reference=shared.REFERENCE,
            model=shared.MODEL,
            tau2=shared.tau2("reml", "dl", "ml"),
            intervals=shared.INTERVALS,
            test={
                "description": "In place of `intervals`: Knapp and Hartung's, or normal ones.",
                "enum": ["knapp_hartung", "z"],
            },
        ),
    )
    yield Estimator(
        name="meta_regression",
        summary="Meta-regression of a network, or of one comparison, on study covariates.",
        citation="Cooper NJ, Sutton AJ, Morris D, Ades AE, Welton NJ (2009). Addressing "
        "between-study heterogeneity and inconsistency in mixed treatment comparisons. "
        "Statistics in Medicine 28, 1861-1881.",
        compute=f"{_ADAPTERS}.regression.estimator:estimate",
        gives={"evidence", "network"},
        max_inputs=None,
        plan=_plan_regression,
        options_schema=options_schema(
            covariates=shared.names("Columns that have one number or category for each study.")
            | {"uniqueItems": True},
            categorical=CATEGORICAL,
            slopes=shared.choice(
                "A slope for each treatment, or one for all of them against a stated reference.",
                "by_treatment",
                "common",
            ),
            at={
                "description": "The covariate values at which effects are given and ranked. "
                "A covariate left out is at its mean over the studies.",
                "type": "object",
                "additionalProperties": {"type": ["number", "string"]},
                "default": {},
            },
            reference=shared.REFERENCE,
            model=shared.MODEL,
            tau2=shared.tau2("reml", "dl", "ml", "pm"),
            test={
                "description": "The intervals and tests. Left out, knapp_hartung under random "
                "effects and z under a common effect.",
                "enum": ["knapp_hartung", "z"],
            },
        ),
    )
    for_rare_events = partial(
        Estimator,
        requires={"counts"},
        gives={"evidence", "network"},
        max_inputs=None,
        plan=_plan_rare_events,
    )
    yield for_rare_events(
        name="mantel_haenszel",
        summary="Mantel-Haenszel network meta-analysis of odds ratios, for rare events.",
        citation="Efthimiou O, Rücker G, Schwarzer G, Higgins JPT, Egger M, Salanti G (2019). "
        "Network meta-analysis of rare events using the Mantel-Haenszel method. "
        "Statistics in Medicine 38, 2992-3012.",
        compute=f"{_ADAPTERS}.rare_events.mantel_haenszel:estimate",
        options_schema=options_schema(
            reference=shared.REFERENCE,
            model=shared.choice("The method has no random-effects form.", "common"),
        ),
    )
    yield for_rare_events(
        name="penalised_logistic",
        summary="Firth's penalised logistic regression for rare events; it keeps every study.",
        citation="Evrenoglou T, White IR, Afach S, Mavridis D, Chaimani A (2022). Network "
        "meta-analysis of rare events using penalized likelihood regression. "
        "Statistics in Medicine 41, 5203-5219.",
        compute=f"{_ADAPTERS}.rare_events.penalised_logistic:estimate",
        options_schema=options_schema(
            reference=shared.REFERENCE,
            model=shared.choice(
                "Whether the variances are multiplied by a dispersion of at least 1.",
                "random",
                "common",
            ),
        ),
    )
    yield Estimator(
        name="component_nma",
        summary="Additive component network meta-analysis; the network may be disconnected.",
        citation="Rücker G, Petropoulou M, Schwarzer G (2020). Network meta-analysis of "
        "multicomponent interventions. Biometrical Journal 62, 808-821.",
        compute=f"{_ADAPTERS}.components:estimate",
        gives={"evidence", "network"},
        max_inputs=None,
        plan=plan_estimator,
        options_schema=options_schema(
            separator={
                "description": "What stands between the components in a treatment's name.",
                "type": "string",
                "minLength": 1,
                "default": "+",
            },
            inactive=shared.names("A component, or a list of them, with no effect: a placebo.")
            | {"type": ["string", "array"]},
            reference=shared.REFERENCE,
            model=shared.MODEL,
            tau2=shared.tau2("reml", "dl", "ml"),
            intervals=shared.INTERVALS,
        ),
    )


def plan_estimator(step: Step) -> None:
    """Pass the data's direction on to the fit, and refuse a tau² that the model would ignore."""
    if all("direction" in source.traits for source in step.inputs.values()):
        step.traits.add("direction")
    tau2 = step.options.get("tau2")
    if step.options.get("model") == "common" and tau2 and not isinstance(tau2, str):
        step.refuse("the common-effect model has tau² = 0; remove tau2 or model", "tau2")
    if step.options.get("model") == "common" and step.options.get("test") == "knapp_hartung":
        step.refuse("Knapp-Hartung is for random effects; remove test or model", "test")


def plan_covariates(step: Step) -> None:
    """Refuse an option about a covariate that `covariates` does not list."""
    covariates = step.options["covariates"]
    for option in ("categorical", "at"):
        for name in step.options.get(option, ()):
            if name not in covariates:
                message = f"{name!r} is not among the covariates; {suggest(name, covariates)}"
                step.refuse(message, option)


def _plan_regression(step: Step) -> None:
    plan_estimator(step)
    plan_covariates(step)
    common = step.options["model"] == "common"
    step.options.setdefault("test", "z" if common else "knapp_hartung")


def _plan_rare_events(step: Step) -> None:
    plan_estimator(step)
    for name, source in step.inputs.items():
        if (measure := source.options.get("measure", "OR")) != "OR":
            message = f"{step.plugin.name} estimates odds ratios, but {name!r} has"
            step.refuse(f"{message} measure: {measure}; read the counts with measure: OR", "of")
