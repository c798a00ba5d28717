"""Multi-arm studies that are given as contrasts."""

import numpy as np

from evirank.arrays import Floats


def covariance_from_pairs(variances: Floats) -> Floats:
    """From (n, k, k) variances of differences to the covariance of each arm minus the first."""
    return (variances[:, :, :1] + variances[:, :1] - variances) / 2


def control_variance(variances: Floats, n_arm: Floats, n_control: Floats) -> float:
    """Estimate a control arm's variance from those of the contrasts with it, and the arm sizes.

    If participants vary alike in both arms, the control's share of a contrast's variance is
    n_arm / (n_arm + n_control). The contrasts' estimates are averaged.
    """
    return float(np.mean(variances * n_arm / (n_arm + n_control)))


def project(differences: Floats, covariance: Floats) -> Floats:
    """Return the (n, k) effects nearest to (n, k, k) differences that may not quite add up.

    This is least squares over all pairs with the study's adjusted weights, so the answer does
    not depend on which arm is first.

    References
    ----------
    Rücker G (2012). Research Synthesis Methods 3, 312-324.
    """
    flows = (-_laplacian(covariance) * differences).sum(axis=2)
    return np.asarray(np.einsum("nab,nb->na", covariance, flows))


def merge_arms(effects: Floats, covariance: Floats, members: Floats) -> tuple[Floats, Floats]:
    """Pool one study's k arms into m by generalised least squares; `members` is (k, m) 0 or 1."""
    weighted = members.T @ _laplacian(covariance[None])[0]
    merged = np.zeros((members.shape[1],) * 2)
    merged[1:, 1:] = np.linalg.inv((weighted @ members)[1:, 1:])
    return merged @ weighted @ effects, merged


def composite(effects: Floats, covariance: Floats, correlation: float) -> tuple[Floats, Floats]:
    """Average n studies' (n, m, k) effects on m scales, whose contrasts have one correlation.

    References
    ----------
    Borenstein M, Hedges LV, Higgins JPT, Rothstein HR (2009). Introduction to Meta-Analysis.
    """
    own = covariance.diagonal(axis1=2, axis2=3)
    variances = own[..., None] + own[:, :, None] - 2 * covariance
    total = (1 - correlation) * variances.sum(axis=1)
    total += correlation * np.sqrt(variances).sum(axis=1) ** 2
    mean = (effects - effects[..., :1]).mean(axis=1)
    return mean, covariance_from_pairs(total / effects.shape[1] ** 2)


def _laplacian(covariance: Floats) -> Floats:
    """Return each study's information matrix; minus its off-diagonals are the adjusted weights."""
    size = covariance.shape[-1]
    contrasts = np.eye(size)[1:] - np.eye(size)[0]
    return np.asarray(contrasts.T @ np.linalg.inv(contrasts @ covariance @ contrasts.T) @ contrasts)
