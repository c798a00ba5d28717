"""The weights by which a fit pools its studies, and the shares that follow from them."""

import numpy as np

from evirank import Context, Evidence, Fit, NotApplicable, Outcome
from evirank.arrays import Floats, Ints
from evirank_builtin.engine.evidence import network_of
from evirank_builtin.engine.maths.network import Network
from evirank_builtin.engine.pairs import Pairs, evidence_in
from evirank_builtin.engine.refits import limit_work
from evirank_builtin.nma.maths import flows
from evirank_builtin.nma.maths.contributions import shortest_path_shares

HIGH_RISK = 3
_POOL_ALIKE = ("mantel_haenszel", "penalised_logistic")
"""They fit the consistency model too, so inverse variances are near their weights."""


def weights_of(context: Context, name: str) -> tuple[Evidence, float]:
    """Return the studies and the tau² whose inverse variances are an input's weights, or near."""
    fit: Fit = context.inputs[name]
    if fit.linear:
        return fit.linear.evidence, fit.linear.tau2
    if (plugin := context.records[name].plugin) not in _POOL_ALIKE:
        raise NotApplicable(f"the weights of {fit.outcome.nouns.studies} in {plugin} are not known")
    message = f"The weights of the studies in {name} were approximated by inverse variances."
    if all(finding.message != message for finding in context.findings):
        context.note("approximate_weights", message)
        context.describe(message)
    return evidence_in(fit), fit.tau2 or 0.0


def ratings_of(fit: Fit, domain: str) -> Ints:
    """Return each analysed study's rating from 1 to 3, or 0 where it has none."""
    if fit.evidence is None:
        return np.zeros(0, dtype=np.intp)
    rated = fit.evidence.ratings.get(domain, {})
    return np.array([rated.get(study, 0) for study in fit.evidence.studies])


def rating_shares(context: Context, name: str, pairs: Pairs, *ratings: Ints) -> list[Floats]:
    """Return, for each set of ratings, the (pairs, 4) shares of the estimates at 0 to 3.

    These are CINeMA's shares. Its flow treats the comparisons of a multi-arm study as independent,
    and a comparison's share goes to its studies by 1 / (s² + tau²), with s² adjusted at tau² = 0.
    """
    evidence, tau2 = weights_of(context, name)
    circuit, size = flows.circuit_of(network_of(evidence), 0.0), len(evidence.treatments)
    edges = np.column_stack([circuit.a, circuit.b])
    what = f"tracing {len(pairs):,} estimates through {len(edges):,} comparisons"
    limit_work(context, len(pairs) * len(edges), 2e6, 5e7, what)
    _, a, b, _, variance = evidence.contrasts
    edge = np.unique(a * size + b, return_inverse=True)[1]
    weights = np.bincount(edge, 1 / (variance + tau2))
    covariance = np.eye(2) / (2 * weights[:, None, None])
    pooled = Network.of([(np.arange(len(edges)), edges, np.zeros(edges.shape), covariance)], size)
    ends = np.minimum(pairs.a, pairs.b), np.maximum(pairs.a, pairs.b)
    flow = weights * flows.voltages(pooled, pooled.model.solve().covariance, circuit, *ends)
    shares = shortest_path_shares(flow, (circuit.a, circuit.b), ends)
    circuit = circuit._replace(weight=circuit.weight / (1 + np.abs(circuit.weight) * tau2))
    sums = (flows.group_shares(circuit, shares, rating) for rating in ratings)
    return [np.pad(part, ((0, 0), (0, 4 - part.shape[1]))) for part in sums]


def analysed_size(context: Context, value: float, outcome: Outcome, option: str) -> float:
    """Put a difference that matters on the analysis scale, or refuse it."""
    if fault := outcome.margin_fault(value):
        raise context.spec_error(f"{option}: {fault}", option)
    return float(np.log(value)) if outcome.scale == "log" else value
