"""Learn the curve and its noise in turn: the scale of y, the variance at each level, and the gross errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.priors import LOG_COST
from ridgewalk.regression.auto.problem import NOISE_FLOOR, Problem
from ridgewalk.regression.auto.search import Choice, Search
from ridgewalk.regression.extended import Array
from ridgewalk.regression.outliers import find_outliers, gross_errors
from ridgewalk.regression.response import VarianceFunction, calibration, evened, variance_function

_ROUNDS = 4
_LEAST_ERROR = 10 * NOISE_FLOOR**0.5
_LEAST_SURFACE_ERROR = 1e-3  # Of the spread of y. A surface may miss even exact data by this much.
_CLEARLY_BETTER = 0.95  # Ratios of squared errors in left-out rows: that which a logarithm must reach,
_TOLERATED = 1.1  # and that which weights may cost.
_LEAST_RATIO = 2.0  # Of the largest y to the least. Within it, a logarithm is all but a straight line.


@dataclass(frozen=True, eq=False)
class Noise:
    """What is believed of each row of Y, (n, targets), which is on the fitted scale."""

    catalog: Catalog
    Y: Array
    aside: Array
    variances: Array  # Relative to what the row's weight says.
    function: VarianceFunction | None = None
    label_variance: float = 1.0
    targets: Array | float = 1.0  # Scales each standardized target down, until all have the same noise.

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.catalog.weights / self.variances)

    @cached_property
    def units(self) -> tuple[Array, Array]:
        """The mean and the unit of each target."""
        kept, weights = self.Y[~self.aside], self.catalog.weights[~self.aside]
        mean = np.average(kept, axis=0, weights=weights)
        spread = np.sqrt(np.average((kept - mean) ** 2, axis=0, weights=weights))
        return mean, np.where(np.ptp(kept, axis=0) > 0, spread, 1.0) * self.targets

    @cached_property
    def problem(self) -> Problem:
        catalog, (mean, spread) = self.catalog, self.units
        codes = None if catalog.absorbed is None else catalog.data.X[:, catalog.absorbed].astype(int)
        Y = np.ascontiguousarray(((self.Y - mean) / spread).T)
        return Problem(Y, self.weights * ~self.aside, codes, self.label_variance)

    @property
    def _given(self) -> bool:
        """Whether the weights are final: yerr has set them, or several targets must share them."""
        return self.catalog.data.absolute or self.Y.shape[1] > 1

    def level(self, model: Candidate) -> Array:
        """Return each row as the others predict it, in the units of Y."""
        return np.asarray(self.units[0] + self.units[1] * model.left_out.level)

    def curve(self, model: Candidate) -> Array:
        """Return the fitted level of each row, in the units of Y."""
        return np.asarray(self.units[0] + self.units[1] * model.left_out.fitted)

    def _refitted(self, model: Candidate, aside: Array) -> tuple["Noise", Candidate]:
        if np.array_equal(aside, self.aside):
            return self, model
        other = replace(self, aside=aside)
        return other, model.on(other.problem).tuned(12)

    def revised(self, model: Candidate, *, trim: bool) -> "Noise":
        """Return what a model says of the noise. With `trim`, it is fitted again without the suspects."""
        X, fits = self.catalog.data.X, [(self, model)]

        def judge(aside: Array) -> Array:
            fits.append(self._refitted(model, aside))
            return evened(fits[-1][1].left_out, self.weights, ~aside, self.catalog.data)

        if trim:
            aside = find_outliers(judge, X, self.Y, _LEAST_ERROR, self.aside)
        else:
            aside = gross_errors(judge(self.aside), X, self.Y, _LEAST_SURFACE_ERROR)
        noise, model = fits[-1] if aside.any() else (self, model)
        found = Noise(self.catalog, self.Y, aside, np.ones(len(aside)))
        rest = model.problem.with_label_variance(model.problem.Y - model.effect(model.terms))
        sizes = (
            np.sqrt(model.residuals**2 @ (self.weights * ~aside) / len(aside) + _LEAST_ERROR**2)
            * self.targets
        )
        found = replace(found, label_variance=rest.label_variance, targets=sizes / sizes.min())
        if self._given or model.noise < _LEAST_ERROR**2 or not (trim or self.function):
            return found
        return found.weighted(noise.along(model, ~aside), noise.curve(model)[:, 0])

    def along(self, model: Candidate, rows: Array) -> VarianceFunction | None:
        """Return how the noise of these rows follows the model's curve, or None if it may be constant."""
        errors = model.left_out.standardized(self.weights)[:, 0] * np.sqrt(self.variances)
        return variance_function(self.curve(model)[rows, 0], errors[rows])

    def weighted(self, function: VarianceFunction | None, level: Array) -> "Noise":
        return replace(
            self, function=function, variances=function(level) if function else np.ones(len(level))
        )

    def calibration(self, model: Candidate) -> VarianceFunction | None:
        """Return how the errors of left-out rows still depend on the level, over what the model expects."""
        if self._given or model.left_out.errors.std() < _LEAST_ERROR:
            return None
        errors = model.left_out.standardized(self.weights)[~self.aside, 0] / model.noise**0.5
        return calibration(self.curve(model)[~self.aside, 0], errors)

    def agrees_with(self, other: "Noise") -> bool:
        return (
            np.array_equal(self.aside, other.aside)
            and (self.function is None) == (other.function is None)
            and 0.5 < self.label_variance / other.label_variance < 2
            and np.abs(np.log2(self.targets / other.targets)).max() < 1
        )


@dataclass(frozen=True)
class Scale:
    """The search on y itself or on its logarithm, with the noise that it assumed."""

    log: bool
    noise: Noise
    search: Search

    @classmethod
    def learn(cls, catalog: Catalog, log: bool, periodic: list[int] | None = None) -> "Scale":
        Y = np.log(catalog.data.Y) if log else catalog.data.Y
        noise = Noise(catalog, Y, np.zeros(len(Y), dtype=bool), np.ones(len(Y)))
        noise = replace(
            noise, label_variance=noise.problem.with_label_variance(noise.problem.Y).label_variance
        )
        found = even = cls(log, noise, Search(catalog, noise.problem, periodic))
        for _ in range(_ROUNDS - 1):
            if (revised := found.noise.revised(found.search.smooth, trim=True)).agrees_with(found.noise):
                break
            found = found._with(revised)
            even = even if revised.function else found
        if (function := found.noise.function) is None:
            return found
        level = found.noise.curve(found.search.smooth)[:, 0]
        # A smooth curve rises to meet a few large values by chance, so the chosen one must bear it out.
        if not found.noise.along(found.search.without_surface.model, ~found.noise.aside):
            return found._with(found.noise.weighted(None, level))
        # Where the curve is misspecified, weights can give up the noisy rows, and are then tempered.
        for tempered in replace(function, spreads=np.sqrt(function.spreads)), None:
            if found.squares(~found.noise.aside) <= _TOLERATED * even.squares(~found.noise.aside):
                break
            found = found._with(found.noise.weighted(tempered, level))
        return found

    @property
    def periodic(self) -> list[int]:
        """The columns in which waves were found."""
        return [wave.columns[0] for wave in self.search.smooth.of_kind("wave")]

    def _with(self, noise: Noise) -> "Scale":
        # A gross error can hide a wave, but weights cannot.
        periodic = self.periodic if np.array_equal(noise.aside, self.noise.aside) else None
        return Scale(self.log, noise, Search(noise.catalog, noise.problem, periodic))

    @property
    def score(self) -> float:
        """The best score so far, in the user's units. A gross error is uniform in the range of y."""
        y, noise, choice = self.noise.catalog.data.Y[:, 0], self.noise, self.search.without_surface
        jacobian = 2 * noise.problem.dof * np.log(noise.units[1][0])
        if self.log:
            jacobian += 2 * noise.problem.dof * noise.Y[~noise.aside].mean() + LOG_COST
        return float(
            choice.cost + choice.model.score + jacobian + 2 * noise.aside.sum() * np.log(np.ptp(y) * len(y))
        )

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

    def best(self) -> tuple[Noise, Choice]:
        """Return the best model. A surface may explain what looked like noise, so that is revised."""
        noise, choice = self.noise, self.search.best()
        if not choice.model.of_kind("surface"):
            return noise, choice
        revised = noise.revised(choice.model, trim=False)
        if revised.function is None and revised.agrees_with(noise):
            return noise, choice
        return revised, replace(choice, model=choice.model.on(revised.problem).tuned(1))


def best_scale(catalog: Catalog, log: bool) -> Scale:
    """Return the search on log y if that is asked for, or is both likelier and better at predicting y."""
    plain, data = Scale.learn(catalog, log), catalog.data
    if log or data.absolute or data.Y.shape[1] > 1 or not 0 < _LEAST_RATIO * data.Y.min() < data.Y.max():
        return plain
    other = Scale.learn(catalog, True, plain.periodic if len(catalog.numbers) > 1 else None)
    rows = ~other.noise.aside
    return (
        other
        if other.score < plain.score and other.squares(rows) < _CLEARLY_BETTER * plain.squares(rows)
        else plain
    )
