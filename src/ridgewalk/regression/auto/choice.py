"""Pick the simplest candidate that the data support, and weigh those that came close."""

import math

import numpy as np

from ridgewalk.regression.auto.evidence import EXACT, Candidate, Group
from ridgewalk.regression.auto.waves import period_charge

# What a candidate pays, in deviance, for using each kind of group at all. Chance alone gains 3 about
# one time in twenty.
_CHARGES = {"line": 1.5, "labels": 1.5, "bend": 3.0, "power": 4.5, "product": 3.0, "surface": 5.0}
_SWING_CHARGE = 3.0
_FREEDOM_CHARGE = 0.5  # For each effective coefficient of a curve, where there are several columns.
_WIDTH_CHARGE = 1.0
# A rival's odds fall by e for this much score. A true deviance would have 2, but the charges lean to
# the simpler model on purpose, and should not also make it seem certain.
_ODDS_SCALE = 4.0
_LEAD_DOUBT = 0.4  # In a blend that scale grows by this share of the standard error of the winner's lead.
_RICHER_CHARGES = 0.8  # A larger candidate joins a blend only if it wins at this share of the charges.
_LEAST_ODDS = 0.03
_LEAST_DOUBT = 0.02  # A rival must add this share to the variance of the fitted rows.
_PERFECT = 1e-18  # A share of the variance that only rounding leaves.


def is_perfect(candidate: Candidate) -> bool:
    return bool(candidate.loo.sum() < _PERFECT)


def choose(candidates: list[Candidate]) -> Candidate:
    """Return the smallest candidate that predicts left-out rows perfectly, or else the best scored."""
    perfect = [candidate for candidate in candidates if is_perfect(candidate)]
    return min(perfect, key=lambda found: found.size) if perfect else min(candidates, key=score)


def _others(best: Candidate, candidates: list[Candidate]) -> list[Candidate]:
    # Steps that found nothing offer the same candidate again.
    return list({found.groups: found for found in candidates if found.groups != best.groups}.values())


def _waves(candidate: Candidate) -> set[Group]:
    return {group for group in candidate.groups if group.kind in ("wave", "drift")}


def _blends_with(best: Candidate, other: Candidate) -> bool:
    """Whether a share of another candidate is likely to help, and keeps the formula as brief as it can be.

    A polynomial that lost may swing wildly beyond the data, and half a wave is seldom right.
    """
    if not (other.groups and best.groups) or _waves(other) != _waves(best):
        return False
    if other.of_kind("power").any() or best.of_kind("power").any():
        return False
    return other.size <= best.size or score(other, _RICHER_CHARGES) < score(best, _RICHER_CHARGES)


def blended(best: Candidate, candidates: list[Candidate]) -> Candidate:
    """Return the winner, moved towards the candidates that another sample might have preferred."""
    odds = {best: 1.0}
    for other in _others(best, candidates):
        if _blends_with(best, other):
            lead = other.loo / other.loo.mean() - best.loo / best.loo.mean()
            scale = _ODDS_SCALE + _LEAD_DOUBT * lead.std() * math.sqrt(best.problem.rows)
            if (odd := math.exp((score(best) - score(other)) / scale)) > _LEAST_ODDS:
                odds[other] = odd
    return Candidate.like_the_mean(odds) if len(odds) > 1 else best


def rivals(best: Candidate, candidates: list[Candidate]) -> list[tuple[Candidate, float]]:
    """Return the plausible candidates unlike the best, where either has a wave, with their probabilities."""
    others = _others(best, candidates)
    odds = np.exp([(score(best) - score(other)) / _ODDS_SCALE for other in others])
    least = _LEAST_DOUBT * (1 + best.freedom.sum())
    return [
        (other, share)
        for other, share in zip(others, (odds / (1 + odds.sum())).tolist(), strict=True)
        if (_waves(other) or _waves(best))
        and share * np.mean(((other.residuals - best.residuals) ** 2).sum(axis=0) * best.precisions) > least
    ]


def score(candidate: Candidate, charged: float = 1.0) -> float:
    """Return the mean of two estimates of the deviance, plus a charge for complexity. Lower is better.

    The marginal likelihood is the steadier, but assumes even, Gaussian noise. Leave-one-out catches a
    candidate that owes its lead to a few wild rows.
    """
    targets = len(candidate.misfit)
    left_out = targets * (candidate.problem.rows - 1) * math.log(max(candidate.loo.sum() / targets, EXACT))
    kinds = {group.kind for group in candidate.groups}
    kinds |= {"line"} if "power" in kinds else set()
    # High powers swing wildly just beyond the data, which neither estimate can see.
    swing = _SWING_CHARGE * max(int(candidate.of_kind("power").sum()) - 3, 0)
    if candidate.problem.varying > 1:
        # Several columns offer many shapes for noise to resemble, and corners that no row has visited.
        swing += _SWING_CHARGE * ("power" in kinds)
        swing += _FREEDOM_CHARGE * candidate.freedom[~candidate.of_kind("line", "labels")].sum()
    # A surface's widths are fitted for free, and the fewer rows are left over, the more they gain by chance.
    widths = sum(len(group.columns) for group in candidate.groups if group.kind == "surface")
    used = candidate.freedom.sum()
    swing += _WIDTH_CHARGE * widths * used / max(candidate.problem.rows - 1 - used, 1)
    charges = swing + period_charge(candidate) + sum(_CHARGES.get(kind, 0.0) for kind in kinds)
    return float((candidate.deviance + left_out) / 2 + charged * charges)
