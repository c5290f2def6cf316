"""Comparing hypotheses about a few unusual rows: long-tailed noise, gross errors, or a real feature.

Each hypothesis is a model with its own variances, fitted without the rows that it calls gross errors. All are
scored on every row and under the same family of noise, so their deviances give posterior odds (Kass &
Raftery, 1995).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate
from ridgewalk.regression.auto.features import with_feature
from ridgewalk.regression.auto.noise import LEAST_ERROR, Noise
from ridgewalk.regression.auto.problem import NOISE_FLOOR
from ridgewalk.regression.extended import Array, row_squares
from ridgewalk.regression.outliers import FEWEST_ROWS, excess_deviance, find_outliers

_CLOSE_RIVAL = 6.0  # This difference in deviance means odds of 1 to 20.
_MOST_STEPS = 8
_MASKED = 2.0  # A row that has bent the curve toward itself may err by only this many standard deviations.
_SLIGHT = 1e-3  # This is relative to the spread of y.
_NEAR = 3  # Neighbours lie within this many distinct values on either side.


@dataclass(frozen=True, eq=False)
class Hypothesis:
    noise: Noise
    model: Candidate

    def setting_aside(self, aside: Array) -> "Hypothesis":
        if np.array_equal(aside, self.noise.aside):
            return self
        noise = replace(self.noise, aside=aside)
        return Hypothesis(noise, self.model.on(noise.problem).tuned(12))

    @cached_property
    def errors(self) -> Array:
        return self.model.left_out.standardized(self.noise.weights)

    @cached_property
    def sizes(self) -> Array:
        """Each row's left-out error, in standard deviations."""
        return np.asarray(np.sqrt(row_squares(self.errors) / self.errors.shape[1] / self.model.noise))

    @cached_property
    def deviance(self) -> float:
        """-2 log of the posterior probability, with y in its own units."""
        noise, model, aside = self.noise, self.model, self.noise.aside
        spreads = np.log((model.left_out.variance + 1 / noise.weights)[aside] / (2 * np.pi)).sum()
        jacobian = 2 * (len(aside) - 1) * np.log(noise.units[1]).sum() + self.errors.shape[1] * spreads
        # Each target gets its own level of noise, or a noisy one would hide a feature of another.
        squares = (model.residuals**2 + NOISE_FLOOR) @ model.problem.weights
        score = model.score + model.problem.dof * np.log(squares / squares.mean()).sum()
        return float(score + jacobian + excess_deviance(self.errors, noise.Y, LEAST_ERROR, aside))

    def doubtful_rows(self, rival: "Hypothesis") -> Array:
        """Return the rows that influence this curve, but that a nearly as likely rival sets aside."""
        noise, model = rival.noise, rival.model
        moves = (self.noise.curve(self.model) - noise.curve(model)) / noise.units[1]
        bent = noise.aside & (row_squares(moves) * noise.weights > _MASKED**2 * model.noise + _SLIGHT**2)
        return bent & (bent.any() and rival.deviance < self.deviance + _CLOSE_RIVAL)


def _with_errors(start: Hypothesis, tried: list[Hypothesis]) -> Hypothesis:
    """Return the likeliest set of gross errors under these terms. Each fitted hypothesis joins `tried`."""
    noise, fitted = start.noise, {start.noise.aside.tobytes(): start}

    def without(aside: Array) -> Hypothesis:
        if aside.tobytes() not in fitted:
            fitted[aside.tobytes()] = start.setting_aside(aside)
        return fitted[aside.tobytes()]

    def judge(aside: Array) -> Array:
        return without(aside).noise.homoscedastic_errors(without(aside).model)

    # A row of high leverage masks its own error by weakening the curve's penalty.
    sizes = start.sizes * (start.model.left_out.variance * noise.problem.weights > 0.5)
    suspects = noise.aside | ((sizes == sizes.max()) & (sizes > _MASKED))
    found = without(find_outliers(judge, noise.catalog.data.X, noise.Y, LEAST_ERROR, suspects))
    whole = without(np.zeros_like(suspects))
    tried += fitted.values()
    return found if found is whole or found.deviance < whole.deviance else whole


def _rivals(hypothesis: Hypothesis) -> list[Hypothesis]:
    """Return hypotheses with one more feature, which may replace gross errors, or with one more error."""
    catalog, aside = hypothesis.noise.catalog, hypothesis.noise.aside
    columns = sorted({term.columns[0] for term in hypothesis.model.of_kind("spline")})
    rivals, clusters = [], []
    if model := with_feature(catalog, hypothesis.model, columns):
        rivals.append(Hypothesis(hypothesis.noise, model))
    worst = np.argmax(hypothesis.sizes * ~aside)
    if rivals or hypothesis.sizes[worst] ** 2 > 2 * np.log(len(aside)) + _MASKED**2:
        rivals.append(hypothesis.setting_aside(aside | (np.arange(len(aside)) == worst)))
    for j in columns if aside.any() else []:
        where = catalog.levels(j)[1]
        sizes = np.bincount(where, hypothesis.sizes**2) / np.bincount(where)
        # A row is likeliest to be part of a feature if a neighbour errs too, or if it has none on one side.
        sizes = np.pad(sizes, 1, constant_values=_MASKED**2)
        agreement = np.maximum(sizes[:-2], sizes[2:])[where] * aside
        if agreement.max() >= _MASKED**2:
            clusters.append((agreement.max(), j, np.abs(where - where[agreement.argmax()]) <= _NEAR))
    if clusters:
        _, j, near = max(clusters, key=lambda cluster: cluster[0])
        noise = replace(hypothesis.noise, aside=aside & ~near)
        if model := with_feature(catalog, hypothesis.model.on(noise.problem), [j]):
            rivals.append(Hypothesis(noise, model))
    return rivals


def best_hypothesis(noise: Noise, model: Candidate) -> Hypothesis:
    """Return the likeliest hypothesis. Its noise marks the rows that a close rival would set aside."""
    if len(noise.Y) < FEWEST_ROWS:
        return Hypothesis(noise, model)
    tried: list[Hypothesis] = []
    best = latest = first = _with_errors(Hypothesis(noise, model), tried)
    for _ in range(0 if noise.function else _MOST_STEPS):
        if not (rivals := _rivals(latest)):
            break
        # One edge of a plateau may not pay until the other is found, so the search looks one step ahead.
        behind, latest = latest is not best, min(rivals, key=lambda hypothesis: hypothesis.deviance)
        tried += rivals
        if latest.deviance < best.deviance:
            best = latest
        elif behind:
            break
    if best is not first:
        best = _with_errors(best, tried)
    if noise.catalog.point_mass:  # With a point mass, any fit is far likelier without its largest values.
        return best
    doubtful = np.logical_or.reduce([noise.doubtful, *(best.doubtful_rows(other) for other in tried)])
    return replace(best, noise=replace(best.noise, doubtful=doubtful))
