"""The engine against dense generalised least squares, and against exact fractions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize

from tests.support.running import by_treatment, pairs, run_nma, scalar
from tests.support.simulated import as_contrasts, simulated_arms

ARMS = {"use": "arms"}


def dense_model(arms):
    """The textbook form: contrasts against each study's first arm, in N x N matrices."""
    dummies = pd.get_dummies(arms["treatment"], dtype=float).to_numpy()[:, 1:]
    sizes = arms.groupby("study", sort=False).size()
    to_contrasts = linalg.block_diag(*(np.eye(k)[1:] - np.eye(k)[0] for k in sizes))
    sampling = (to_contrasts * (arms["sd"] ** 2 / arms["n"]).to_numpy()) @ to_contrasts.T
    between = to_contrasts @ to_contrasts.T / 2
    return to_contrasts @ dummies, to_contrasts @ arms["mean"].to_numpy(), sampling, between


def dense_fit(x, y, v):
    w = np.linalg.inv(v)
    covariance = np.linalg.inv(x.T @ w @ x)
    residual_maker = w - w @ x @ covariance @ x.T @ w
    return covariance @ x.T @ w @ y, covariance, residual_maker


@pytest.mark.parametrize(("studies", "treatments"), [(8, 2), (30, 6), (1100, 130)])
def test_dersimonian_laird_fit_equals_the_dense_formulas(studies, treatments):
    arms = simulated_arms(studies, treatments, multi_arm=0.4)
    x, y, v, p = dense_model(arms)
    m = dense_fit(x, y, v)[2]
    tau2 = max(0, (y @ m @ y - (len(y) - x.shape[1])) / np.vdot(m, p))
    beta, covariance, _ = dense_fit(x, y, v + tau2 * p)

    results = run_nma(arms, ARMS, tau2="dl")
    found = pairs(results).xs("T000", level="comparator")
    assert scalar(results, "tau2").estimate == pytest.approx(tau2, abs=1e-10)
    assert list(found.y) == pytest.approx(beta, abs=1e-10)
    assert list(found.se) == pytest.approx(np.sqrt(covariance.diagonal()), abs=1e-10)


@given(seed=st.integers(0, 10_000), method=st.sampled_from(["reml", "ml"]))
def test_likelihood_estimate_is_the_highest_maximum(seed, method):
    arms = simulated_arms(6, 3, seed)
    arms["sd"] *= np.random.default_rng(seed).lognormal(0, 1.5, len(arms))
    x, y, v, p = dense_model(arms)

    def deviance(tau2):
        _, covariance, m = dense_fit(x, y, v + tau2 * p)
        penalty = -np.linalg.slogdet(covariance)[1] if method == "reml" else 0
        return np.linalg.slogdet(v + tau2 * p)[1] + y @ m @ y + penalty

    best = optimize.brute(lambda t: deviance(t[0] ** 2), [(0, 3)], Ns=200)[0] ** 2
    found = scalar(run_nma(arms, ARMS, tau2=method), "tau2").estimate
    assert deviance(found) <= deviance(best) + 1e-9


def test_standard_errors_may_differ_a_millionfold():
    rows = [
        ("A", "B", 0.3, 1e-6),
        ("B", "C", 0.7, 1.1),
        ("A", "C", -2.4, 0.9),
        ("A", "B", 3.1, 1.3),
    ]
    frame = pd.DataFrame(rows, columns=["treatment", "comparator", "effect", "se"])
    frame["study"] = list("pqrs")
    # Exact: pool the two A-B studies, then close the one loop.
    y, w = [Fraction(r[2]) for r in rows], [Fraction(r[3]) ** -2 for r in rows]
    ab, v_ab = (w[0] * y[0] + w[3] * y[3]) / (w[0] + w[3]), 1 / (w[0] + w[3])
    loop, v_loop = ab + y[1] - y[2], v_ab + 1 / w[1] + 1 / w[2]
    q = w[0] * w[3] * v_ab * (y[0] - y[3]) ** 2 + loop**2 / v_loop
    squares = v_ab**2 * (w[0] ** 2 + w[3] ** 2)
    trace = 2 * w[0] * w[3] * v_ab + (2 + squares) / v_loop

    common = pairs(run_nma(frame, model="common"))
    for pair, effect, v in [(("A", "B"), ab, v_ab), (("B", "C"), y[1], 1 / w[1])]:
        assert common.loc[pair].y == pytest.approx(effect - v * loop / v_loop, rel=1e-10)
        assert common.loc[pair].se ** 2 == pytest.approx(v - v**2 / v_loop, rel=1e-10, abs=0)
    tau2 = scalar(run_nma(frame, tau2="dl"), "tau2").estimate
    assert tau2 == pytest.approx(float((q - 2) / trace), rel=1e-9)


@given(seed=st.integers(0, 10_000), unit=st.sampled_from([1e-8, 1, 1e8]))
def test_order_labels_reference_layout_and_units_change_nothing(seed, unit):
    arms, metrics = simulated_arms(12, 5, seed, multi_arm=0.6), {"p": {"use": "p_score"}}
    before = run_nma(arms, ARMS, metrics=metrics)
    rng = np.random.default_rng(seed)
    rename = dict(zip(sorted(set(arms["treatment"])), rng.permutation(list("abcde")), strict=True))
    changed = arms.assign(
        treatment=arms["treatment"].map(rename), mean=arms["mean"] * unit, sd=arms["sd"] * unit
    )
    changed = as_contrasts(changed).sample(frac=1, random_state=seed)
    after = run_nma(changed, reference="c", metrics=metrics)

    old, new = pairs(before).rename(rename).sort_index(), pairs(after)
    assert list(new.y / unit) == pytest.approx(list(old.y), abs=1e-9)
    assert list(new.se / unit) == pytest.approx(list(old.se), abs=1e-9)
    for quantity in ("q_total", "q_within", "i2"):
        assert scalar(after, quantity).estimate == pytest.approx(scalar(before, quantity).estimate)
    scores = {rename[name]: p for name, p in by_treatment(before, "p", "p_score").items()}
    assert by_treatment(after, "p", "p_score") == pytest.approx(scores, abs=1e-9)
