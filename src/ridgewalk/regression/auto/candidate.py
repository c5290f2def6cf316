"""A sum of penalized terms, with every variance set by REML.

Each term's functions are scaled so that its weights have a standard normal prior times √v. With
s = √(v / σ²) and G the Gram matrix, H = I + sGs is the posterior precision of the unit weights u. The
gradient of the deviance in log v is the term's effective degrees of freedom less |u|² / σ² (MacKay, 1992).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.auto.priors import PRIORS, hyperprior
from ridgewalk.regression.auto.problem import NOISE_FLOOR, Problem
from ridgewalk.regression.bases import Basis
from ridgewalk.regression.criteria import Hyperprior, QuadraticModel, posterior_mode
from ridgewalk.regression.extended import Array, row_squares, symmetric_pinv
from ridgewalk.regression.outliers import LeftOut

_CURVED_EDF = 3.0  # A spline with fewer effective degrees of freedom is nearly a line.
_JITTER = 1e-13  # Rounding in a Gram matrix, relative to its diagonal.


@dataclass(frozen=True, eq=False)
class Component:
    """One term: its functions at the rows, (size, n), scaled to a prior variance of 1 over them."""

    kind: str
    columns: tuple[int, ...]
    basis: Basis
    values: Array
    unit: float  # The basis's `strength` where the term has the variance of the noise.
    order: int = 1  # A term needs those of lower order in its columns, as a square needs its line.
    cost: float = 0.0
    tuned_size: float = 0.0  # The effective number of widths and shapes that were fitted to make it.
    variants: tuple[Basis, ...] = ()  # A feature with its shape moved by a standard error in each direction.

    def __len__(self) -> int:
        return len(self.values)

    def needs(self, other: "Component") -> bool:
        lower = other.kind in ("line", "labels") or other.kind == self.kind == "power"
        return lower and other.order < self.order and set(other.columns) <= set(self.columns)


@dataclass(frozen=True)
class Mode(QuadraticModel):
    """The posterior of the weights at one θ."""

    scale: Array  # s
    u: Array  # (size, targets)
    root: Array  # Upper triangular, with H⁻¹ = root rootᵀ.
    edf: Array  # Of each term.


@dataclass(frozen=True, eq=False)
class Candidate:
    """θ holds the log variance of the noise, and then that of each term."""

    problem: Problem
    terms: tuple[Component, ...]
    theta: Array
    gram: Array
    Xty: Array

    @classmethod
    def constant(cls, problem: Problem) -> "Candidate":
        noise = np.log([problem.squares / (len(problem.Y) * max(problem.dof, 1))])
        return cls(problem, (), noise, np.empty((0, 0)), np.empty((0, len(problem.Y))))

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(term) for term in self.terms], dtype=int)

    @cached_property
    def membership(self) -> Array:
        """(terms, size): 1 where a function belongs to a term."""
        return np.eye(len(self.terms)).repeat(self.sizes, axis=1)

    @property
    def values(self) -> Array:
        return np.concatenate([self.problem.Y[:0], *(term.values for term in self.terms)])

    def of_kind(self, *kinds: str) -> list[Component]:
        return [term for term in self.terms if term.kind in kinds]

    def plus(self, terms: Sequence[Component], variance: Array | float = 0.1) -> "Candidate":
        """Return the candidate with those of the terms that it lacks, starting from this variance."""
        if not (terms := [term for term in terms if term not in self.terms]):
            return self
        new = np.concatenate([term.values for term in terms])
        weighted = self.problem.centred(new) * self.problem.weights
        across = np.concatenate([np.empty((0, len(new))), *(term.values @ weighted.T for term in self.terms)])
        gram = np.vstack([np.hstack([self.gram, across]), np.hstack([across.T, new @ weighted.T])])
        theta = np.append(self.theta, np.log(variance) + np.zeros(len(terms)))
        Xty = np.concatenate([self.Xty, new @ self.problem.WMY.T])
        return Candidate(self.problem, (*self.terms, *terms), theta, gram, Xty)

    def without(self, terms: Sequence[Component]) -> "Candidate":
        kept = np.array([term not in terms for term in self.terms], dtype=bool)
        if kept.all():
            return self
        own, left = kept.repeat(self.sizes), tuple(term for term in self.terms if term not in terms)
        theta = self.theta[np.append(True, kept)]
        return Candidate(self.problem, left, theta, self.gram[np.ix_(own, own)], self.Xty[own])

    def on(self, problem: Problem) -> "Candidate":
        """Return the same terms and variances on other weights or another scale of y."""
        return replace(Candidate.constant(problem).plus(self.terms), theta=self.theta)

    def _mode(self, theta: Array) -> Mode:
        problem, noise, member = self.problem, np.exp(theta[0]), self.membership
        targets, scale = len(problem.Y), np.exp((theta[1:] - theta[0]) / 2).repeat(self.sizes)
        root = self.gram * scale
        root *= scale[:, None]
        root.flat[:: len(root) + 1] = root.diagonal() * (1 + _JITTER) + 1
        if len(root):
            upper, failed = lapack.dpotrf(root.T, overwrite_a=True)
            if failed:
                raise np.linalg.LinAlgError("The prior variances are too large for the Gram matrix.")
            root = lapack.dtrtri(upper, overwrite_c=True)[0]
        z = root.T @ (self.Xty * scale[:, None])
        u = root @ z
        misfit = max(problem.squares - np.vdot(z, z), NOISE_FLOOR * problem.Y.size / 2) / noise
        volume = problem.dof * theta[0] + problem.log_determinant - 2 * np.log(root.diagonal()).sum()
        edf, q = member @ (1 - row_squares(root)), member @ row_squares(u) / noise
        spread = ((member * target) @ root for target in u.T)
        between = np.diag(q) - sum(part @ part.T for part in spread) / noise
        # Scaling every variance alike scales the covariance of y, which gives the noise's row.
        information = np.empty((len(theta), len(theta)))
        information[1:, 1:] = between
        information[0, 1:] = information[1:, 0] = q - between.sum(axis=0)
        information[0, 0] = max(misfit - 2 * q.sum() + between.sum(), 0)
        gradient = np.append(targets * (problem.dof - edf.sum()) - misfit + q.sum(), targets * edf - q)
        return Mode(float(targets * volume + misfit), gradient, information, scale, u, root, edf)

    @cached_property
    def mode(self) -> Mode:
        return self._mode(self.theta)

    @cached_property
    def prior(self) -> Hyperprior:
        return hyperprior(tuple(term.kind for term in self.terms))

    def tuned(self, steps: int = 40) -> "Candidate":
        """Return the candidate at the likeliest variances."""
        start = self.theta.copy()
        start[0] = max(start[0], start[1:].max(initial=-np.inf) + np.log(NOISE_FLOOR))
        theta, mode = posterior_mode(self._mode, start, self.prior, steps)
        found = replace(self, theta=theta)
        vars(found).update(mode=mode, prior=self.prior, sizes=self.sizes, membership=self.membership)
        return found

    @cached_property
    def score(self) -> float:
        """-2 log of the candidate's posterior probability, less a constant."""
        kinds = sorted({term.kind for term in self.terms})
        costs = sum(term.cost for term in self.terms) + sum(PRIORS[kind].cost for kind in kinds)
        variances = self.prior.deviance(self.theta) + self.prior.occam_factor(self.mode.information)
        return self.mode.deviance + variances + costs

    @property
    def tuned_size(self) -> float:
        """The effective number of variances, widths and shapes that the data have set."""
        own = self.prior.effective_sizes(self.mode.information)[1:].sum()
        return float(own + sum(term.tuned_size for term in self.terms))

    @property
    def noise(self) -> float:
        return float(np.exp(self.theta[0]))

    def edf(self, term: Component) -> float:
        return float(self.mode.edf[self.terms.index(term)])

    @property
    def curves(self) -> int:
        """The number of clearly curved splines, at least 1. It multiplies the cost of a wave or a feature.

        With several curved splines, a pattern in the residuals is more often an interaction, which the
        surface should fit.
        """
        return max(sum(self.edf(term) > _CURVED_EDF for term in self.of_kind("spline")), 1)

    def variance(self, term: Component) -> float:
        return float(np.exp(self.theta[1 + self.terms.index(term)]))

    def effect(self, terms: Sequence[Component]) -> Array:
        """Return what some of the terms add to the fit, (targets, n)."""
        weights, total = self.mode.u * self.mode.scale[:, None], np.zeros(self.problem.Y.shape)
        for term, end in zip(self.terms, self.sizes.cumsum(), strict=True):
            if term in terms:
                total += weights[end - len(term) : end].T @ term.values
        return total

    @cached_property
    def residuals(self) -> Array:
        return self.problem.centred(self.problem.Y - self.effect(self.terms))

    @cached_property
    def left_out(self) -> LeftOut:
        """Each row's leave-one-out prediction."""
        problem = self.problem
        spread = problem.centred(self.values).T
        if self.terms:
            root = self.mode.root * self.mode.scale[:, None]
            spread = blas.dtrmm(1.0, root, spread, side=1, overwrite_b=True)
        # The last digits of this difference follow the row's own y, and must not tell equal levels apart.
        fitted = (problem.Y - self.residuals).round(12)
        return LeftOut.of(problem.Y.T, fitted.T, problem.variance + row_squares(spread), problem.weights)

    def pruned(self, cost: Callable[[Component], float], steps: int = 40) -> "Candidate":
        """Drop, weakest first, each term that lowers the deviance by less than its cost."""
        u, covariance = self.mode.u.copy(), self.mode.root @ self.mode.root.T
        ends = self.sizes.cumsum()
        places = {term: slice(end - len(term), end) for term, end in zip(self.terms, ends, strict=True)}

        def surplus(term: Component) -> float:
            # The Savage-Dickey ratio: the prior's density at zero over the posterior's.
            own = places[term]
            sizes, axes, _ = lapack.dsyevd(covariance[own, own], lower=True)
            sizes = np.maximum(sizes, 1e-300)
            gain = row_squares(axes.T @ u[own]) @ (1 / sizes) / self.noise + u.shape[1] * np.log(sizes).sum()
            return float(gain) - cost(term)

        left, count = [term for term in self.terms if cost(term) > -np.inf], -1
        fixed = [term for term in self.terms if term not in left]
        while count != len(left):
            count = len(left)
            for term in sorted(left, key=lambda term: (-term.order, round(surplus(term), 6))):
                if not any(other.needs(term) for other in left + fixed) and surplus(term) < 0:
                    own = places[term]
                    slope = covariance[:, own] @ symmetric_pinv(covariance[own, own], 1e-15)
                    u -= slope @ u[own]
                    covariance -= slope @ covariance[own]
                    left.remove(term)
        dropped = [term for term in self.terms if term not in left + fixed]
        return self.without(dropped).tuned(steps) if dropped else self
