"""The models that AutoRegressor compares: a law, lines, smooth curves, and those with a surface.

A *law* is a sparse model of unpenalized lines, powers and waves. The smooth model is an additive model (Wood,
Generalized Additive Models), and the *surface* is a Gaussian process over several columns.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate, Component
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.features import with_shape_uncertainty
from ridgewalk.regression.auto.priors import SHRUNK_COST, TERM_COST
from ridgewalk.regression.auto.problem import NOISE_FLOOR, Problem
from ridgewalk.regression.auto.surface import with_surface
from ridgewalk.regression.auto.waves import with_overtones, with_waves
from ridgewalk.regression.criteria import profiled_deviance

_CROWDED = 0.6  # A spline that uses this share of its functions is offered twice as many.
_SERIAL = 4.0  # A spline is also refined if neighbouring residuals correlate by this many standard errors.
_MOST_FUNCTIONS = 500
# A reference fit is used when curves look slight, which may be by chance. Their log variance is therefore
# raised by about the prior's standard deviation.
_UNDERSMOOTHING = 3.0
_IDLE = 0.05  # A term with fewer effective degrees of freedom is dropped.


@dataclass(frozen=True)
class Selection:
    """A candidate, and the cost of its form. The lines and powers of a *law* are not shrunk."""

    model: Candidate
    cost: float = SHRUNK_COST
    law: bool = False


class Search:
    """The candidates for one scale of y and one set of weights. `periodic` limits where waves are sought."""

    def __init__(
        self, catalog: Catalog, problem: Problem, periodic: list[int] | None, features: Sequence[Component]
    ) -> None:
        self.catalog, constant = catalog, Candidate.constant(problem)
        own = catalog.linear_columns(constant)
        lines = [catalog.line(j) for j in sorted(own + catalog.factors)]
        if rest := sorted(set(catalog.numbers) - set(own)):
            lines.append(catalog.ridge(rest))
        self.lines = constant.plus([*lines, *features]).tuned()
        self.curved = catalog.curved(self.lines)
        self.periodic = [j for j in self.curved if periodic is None or j in periodic]

    def _own_lines(self, base: Candidate, terms: list[Component]) -> Candidate:
        """Add terms with the lines that they need, which leave the ridge over the other columns."""
        lines = [self.catalog.line(j) for j in sorted({j for term in terms for j in term.columns})]
        return base.plus(lines).plus(terms, 0.3)

    def with_splines(self, base: Candidate) -> Candidate:
        knots = 24 if len(self.curved) == 1 else 12 if len(self.curved) < 5 else 8
        taken = {term.columns[0] for term in base.of_kind("spline")}
        splines = [self.catalog.spline(j, knots) for j in self.curved if j not in taken]
        return self._own_lines(base, splines).tuned()

    @cached_property
    def additive(self) -> Candidate:
        """A line and a spline in each column."""
        model = self.with_splines(self.lines)
        # A ridge over hundreds of idle columns would slow every later step.
        return model.pruned(lambda term: 0.0 if len(term.columns) > 1 else -np.inf)

    def _with_more_knots(self, model: Candidate) -> Candidate:
        """Double the knots of each spline that fails either test of mgcv's k.check, and keep the best.

        A narrow peak gains nothing until the knots are as close as it is wide, so the search goes on for
        as long as neighbouring residuals agree.
        """
        best = model
        while len(model.gram) < _MOST_FUNCTIONS:
            variances = {}
            for term in model.of_kind("spline"):
                if len(term) + 2 >= self.catalog.distinct[term.columns[0]]:
                    continue
                if model is best and model.edf(term) > _CROWDED * len(term):
                    variances[term] = model.variance(term)
                elif self.catalog.serial_score(model, term.columns[0]) > _SERIAL:
                    # A spline that has smoothed the detail away would stay at that local optimum, so it
                    # restarts at a larger variance. There its finest function, whose prior falls as the
                    # fourth power of its order, weighs as much as the noise.
                    variances[term] = model.noise * len(term) ** 4 / model.problem.dof
            if not variances:
                break
            finer = [self.catalog.spline(term.columns[0], 2 * len(term) + 4) for term in variances]
            model = model.without([*variances]).plus(finer, np.array([*variances.values()])).tuned(6)
            best = model if model.score <= best.score - TERM_COST else best
        return best

    @cached_property
    def smooth(self) -> Candidate:
        """The additive model with the waves, knots and products that the data support."""
        model = self._with_more_knots(with_waves(self.catalog, self.additive, self.periodic))
        if products := self.catalog.products(model):
            trial = self._own_lines(model, products).tuned()
            trial = trial.pruned(lambda term: term.cost if term.kind == "product" else -np.inf)
            model = min(model, trial, key=lambda candidate: candidate.score)
        return model

    @cached_property
    def law(self) -> Selection:
        """The best model without splines or a surface in which each term has earned its cost."""
        smooth = self.smooth
        splines = smooth.of_kind("spline")
        bent = [term for term in splines if smooth.edf(term) > 0.5 or len(splines) == 1]
        degrees = {term.columns[0]: 2 + int(smooth.edf(term)) for term in bent}
        powers = [term for j, k in degrees.items() for term in self.catalog.powers(j, k, smooth.noise)]
        model = smooth.without(splines).plus(powers).tuned().pruned(lambda term: term.cost + TERM_COST)
        # Every number of columns is as likely as any other, and so is every set of that many.
        offered = len(self.catalog.numbers) + len(self.catalog.factors)
        columns = {j for term in model.terms for j in term.columns} - {self.catalog.absorbed}
        used = len(columns.union(self.catalog.with_collinear(sorted(columns & set(self.catalog.numbers)))))
        cost = 2 * math.log(math.comb(offered, used)) + TERM_COST * (used < offered)
        cost += 2 * math.log(len(self.curved) or 1) * len({term.columns for term in model.of_kind("power")})
        law = all(len(term.columns) == 1 for term in model.of_kind("line"))
        return Selection(model, cost + SHRUNK_COST * min(model.noise, 1), law)

    @cached_property
    def without_surface(self) -> Selection:
        shrunk = [self.lines, self.smooth, self.smooth.without(self.smooth.of_kind("spline")).tuned()]
        constant = Selection(Candidate.constant(self.lines.problem), SHRUNK_COST, law=True)
        return min(constant, self.law, *map(Selection, shrunk), key=self._criterion)

    def _criterion(self, choice: Selection) -> float:
        """Return the mean of two estimates of a model's deviance: by REML, and from left-out rows.

        The first has less variance if the model is right. The second does not assume so, and weights the rows
        as the user does. It counts each fitted width as the corrected AIC does.
        """
        model = choice.model
        weights = self.catalog.weights * (model.problem.weights > 0)
        squares = weights @ (model.left_out.errors**2 + NOISE_FLOOR)
        left_out = float(profiled_deviance(squares, 0.0, model.problem.dof))
        each = 2 / max(1 - (model.tuned_size + 1) / model.problem.dof, 1e-3)
        left_out += sum(each * t.tuned_size if t.kind == "surface" else t.cost for t in model.terms)
        return choice.cost + (model.score + left_out) / 2

    def best(self) -> Selection:
        best = self.without_surface
        if surface := with_surface(self.catalog, self.smooth):
            # In one column a spline fits the same shapes more simply, and extrapolates linearly.
            cost = SHRUNK_COST + TERM_COST * (len(surface.of_kind("surface")[0].columns) == 1)
            best = min(best, Selection(surface, cost), key=self._criterion)
        return best if best.law else Selection(_without_idle_terms(best.model))

    def reference(self, model: Candidate) -> Candidate | None:
        """Return a model for the intervals, which allows for other shapes and for curves not chosen."""
        wider = with_overtones(self.catalog, model)
        if not model.of_kind("surface", "spline"):
            wider = self.with_splines(wider.plus(self.lines.terms))
            curves = np.array([False, *(term.kind in ("spline", "wave") for term in wider.terms)])
            wider = replace(wider, theta=wider.theta + _UNDERSMOOTHING * curves)
        wider = with_shape_uncertainty(self.catalog, wider)
        return None if wider is model else wider


def _without_idle_terms(model: Candidate) -> Candidate:
    """Drop the terms that do next to nothing, and those that the data speak against."""

    # A borderline term is kept, unless a surface can take over its work.
    allowance = 0.0 if any(len(term.columns) > 1 for term in model.of_kind("surface")) else TERM_COST

    def cost(term: Component) -> float:
        if term.kind == "surface":
            return -np.inf
        return np.inf if model.edf(term) < _IDLE else term.cost - allowance

    return model.pruned(cost, steps=1)
