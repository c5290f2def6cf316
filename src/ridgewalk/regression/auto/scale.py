"""Learn the curve and its noise in turn, on y itself or on its logarithm.

This is iteratively reweighted fitting: each round searches for a curve under the current noise model, and
then revises the noise from its errors. The two scales are compared with the Jacobian of the logarithm
included (Box & Cox, 1964).
"""

from dataclasses import dataclass, replace

import numpy as np

from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.features import with_feature
from ridgewalk.regression.auto.hypotheses import Hypothesis, best_hypothesis
from ridgewalk.regression.auto.noise import Noise
from ridgewalk.regression.auto.priors import LOG_COST
from ridgewalk.regression.auto.search import Search, Selection
from ridgewalk.regression.bases import Step
from ridgewalk.regression.extended import Array
from ridgewalk.regression.outliers import gross_errors

_ROUNDS = 4
_LONG = 1_500  # A table with this many rows counts as long.
_LEAST_SURFACE_ERROR = 1e-3  # A surface may miss even exact data by this share of the spread of y.
_CLEARLY_BETTER = 0.95  # A logarithm must cut the leave-one-out squares to this ratio.
_TOLERATED = 1.1  # Weights may raise the leave-one-out squares by this ratio.
_IMBALANCE = 0.05  # The fitted total may miss that of y by this share.
_LEAST_RATIO = 2.0  # If the largest y is within this ratio of the least, the logarithm is nearly linear.


@dataclass(frozen=True)
class Scale:
    """The search on y itself or on its logarithm, with the noise that it assumed."""

    log: bool
    noise: Noise
    search: Search

    @classmethod
    def start(cls, catalog: Catalog, log: bool, periodic: list[int] | None = None) -> "Scale":
        """Return the search on every row, under even noise."""
        Y, none = np.log(catalog.data.Y) if log else catalog.data.Y, np.zeros(len(catalog.data), dtype=bool)
        noise = Noise(catalog, Y, none, none, np.ones(len(Y)))
        variance = noise.problem.with_label_variance(noise.problem.Y).label_variance
        noise = replace(noise, label_variance=variance)
        return cls(log, noise, Search(catalog, noise.problem, periodic, ()))

    @property
    def additive_deviance(self) -> float:
        """The deviance of a spline in each column, in the user's units."""
        jacobian = 2 * self.log * self.noise.problem.dof * self.noise.Y.mean()
        return float(Hypothesis(self.noise, self.search.additive).deviance + jacobian)

    def _with_first_features(self) -> "Scale":
        """Look for features first, because fitting one with knots and waves takes seconds in a long table."""
        noise, model = self.noise, self.search.additive
        if len(noise.Y) < _LONG or not with_feature(noise.catalog, model, self.search.curved):
            return self
        features = tuple(best_hypothesis(noise, model).model.of_kind("feature"))
        return self._with(replace(noise, features=features)) if features else self

    def learned(self) -> "Scale":
        """Return the search once the curve and the noise have been revised in turn."""
        found = even = self._with_first_features()
        for _ in range(_ROUNDS - 1):
            hypothesis = best_hypothesis(found.noise, found.search.smooth)
            revised = hypothesis.noise.revised(hypothesis.model, hypothesis.noise.aside)
            if revised.agrees_with(found.noise):
                found = replace(found, noise=replace(found.noise, doubtful=revised.doubtful))
                break
            found = found._with(revised)
            even = even if revised.function else found
        # Features were weighed beside splines, and a polynomial may do without any that is not a step.
        steps = tuple(term for term in found.noise.features if isinstance(term.basis, Step))
        if steps != found.noise.features:
            found = min(found._with(replace(found.noise, features=steps)), found, key=lambda own: own.score)
        return found._tempered(even)

    def _tempered(self, even: "Scale") -> "Scale":
        """Return the search with its weights tempered as far as a comparison with `even` weights demands."""
        found = self
        if (function := found.noise.function) is None:
            return found
        level = found.noise.curve(found.search.smooth)[:, 0]
        # A smooth curve rises toward a few large values by chance, so the chosen model must confirm the
        # pattern.
        if not found.noise.along(found.search.without_surface.model, ~found.noise.aside):
            return found._with(found.noise.weighted(None, level))
        # Weights can harm in two ways. They let a misspecified curve ignore the noisy rows. And under skewed
        # noise they are light just where y is high by chance, which pulls the whole curve down.
        for tempered in replace(function, spreads=np.sqrt(function.spreads)), None:
            kept, allowed = ~found.noise.aside, _TOLERATED if found._keeps_the_total else _CLEARLY_BETTER
            if found.squares(kept) <= allowed * even.squares(kept):
                break
            found = found._with(found.noise.weighted(tempered, level))
        return found

    @property
    def _keeps_the_total(self) -> bool:
        """Whether fitted amounts add up to those observed, as they do exactly without weights."""
        noise, model = self.noise, self.search.without_surface.model
        y, weights = noise.Y[~noise.aside, 0], noise.catalog.weights[~noise.aside]
        missed = weights @ (y - noise.curve(model)[~noise.aside, 0])
        return bool(self.log or y.min() < 0 or abs(missed) <= _IMBALANCE * weights @ y)

    @property
    def periodic(self) -> list[int]:
        """The columns in which waves were found."""
        return [wave.columns[0] for wave in self.search.smooth.of_kind("wave")]

    def _with(self, noise: Noise) -> "Scale":
        # A gross error or a step can hide a wave, but weights cannot.
        same = np.array_equal(noise.aside, self.noise.aside) and noise.features == self.noise.features
        search = Search(noise.catalog, noise.problem, self.periodic if same else None, noise.features)
        return Scale(self.log, noise, search)

    @property
    def score(self) -> float:
        """The best score so far, in the user's units. A gross error is uniform in the range of y."""
        y, noise, choice = self.noise.catalog.data.Y[:, 0], self.noise, self.search.without_surface
        jacobian = 2 * noise.problem.dof * np.log(noise.units[1][0])
        if self.log:
            jacobian += 2 * noise.problem.dof * noise.Y[~noise.aside].mean() + LOG_COST
        outliers = 2 * noise.aside.sum() * np.log(np.ptp(y) * len(y))
        return float(choice.cost + choice.model.score + jacobian + outliers)

    def shift(self, level: Array) -> float:
        """Return what must be added to a curve of log y at the rows for it to give the mean of y."""
        weights, y = self.noise.weights * ~self.noise.aside, self.noise.Y[:, 0]
        return float(np.log(weights @ np.exp(y - y.max()) / (weights @ np.exp(level - y.max()))))

    def squares(self, rows: Array) -> float:
        """Return the squared errors of these rows when left out, in the user's units."""
        noise, model = self.noise, self.search.without_surface.model
        level = noise.level(model)[:, 0]
        with np.errstate(over="ignore"):
            if self.log:
                level = np.exp(level + self.shift(noise.Y[:, 0] - noise.units[1] * model.residuals[0]))
            return float((noise.catalog.weights * (noise.catalog.data.Y[:, 0] - level) ** 2)[rows].sum())

    def best(self) -> tuple[Noise, Selection]:
        """Return the best model. A surface may explain what looked like noise, so that is revised."""
        noise, choice = self.noise, self.search.best()
        if not choice.model.of_kind("surface"):
            return noise, choice
        errors = noise.homoscedastic_errors(choice.model)
        aside = gross_errors(errors, noise.catalog.data.X, noise.Y, _LEAST_SURFACE_ERROR)
        revised = noise.revised(choice.model, aside, reweigh=noise.function is not None)
        if revised.function is None and revised.agrees_with(noise):
            return noise, choice
        return revised, replace(choice, model=choice.model.on(revised.problem).tuned(1))


def best_scale(catalog: Catalog, log: bool) -> Scale:
    """Return the search on log y if that is asked for, or is both likelier and better at predicting y."""
    start, data = Scale.start(catalog, log), catalog.data
    plain = start.learned()
    if log or data.absolute or data.Y.shape[1] > 1 or not 0 < _LEAST_RATIO * data.Y.min() < data.Y.max():
        return plain
    other = Scale.start(catalog, True, plain.periodic if len(catalog.numbers) > 1 else None)
    if other.additive_deviance > start.additive_deviance + LOG_COST:
        return plain
    other = other.learned()
    rows = ~other.noise.aside
    better = other.score < plain.score and other.squares(rows) < _CLEARLY_BETTER * plain.squares(rows)
    return other if better else plain
