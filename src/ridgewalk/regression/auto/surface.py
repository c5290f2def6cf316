"""A Gaussian process over the columns together, with a width for each that matters.

Its kernel is the rational quadratic, k = v (1 + d² / 2a)^-a, a mixture of Gaussian bumps of many widths
(Rasmussen & Williams, eq. 4.19). d² sums each column's squared difference times its relevance, 1 / width².
The widths are found in the space of the rows, where y has the covariance K = noise + other terms + k and
the deviance has the gradient tr(Q ∂K) - yᵀQ ∂K Q y, with Q the inverse of K apart from the intercept.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.auto.candidate import Candidate
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.priors import hyperprior
from ridgewalk.regression.auto.problem import NOISE_FLOOR
from ridgewalk.regression.bases import Gaussian
from ridgewalk.regression.bases.gaussian import JITTER, even_bend
from ridgewalk.regression.criteria import climb
from ridgewalk.regression.extended import Array, row_squares

# These bound the work, which grows with the cube of the rows: most steps are taken on a few of them.
_STAGES = (300, 20), (1_000, 7)  # Rows, and Newton steps.
_MOST_COLUMNS = 40
_MOST_CENTERS = 1_000
_FEWEST_CENTERS = 200
_WORK = 2e10  # Rows times centers squared, in the final fit.
_UNSEEN_SHARE = 0.02  # Of the noise's variance. So much of the process may be left between the centers.


@dataclass(frozen=True)
class _Mode:
    deviance: float
    gradient: Array
    information: Array


class _Process:
    """A model plus the process, on some rows. θ is the model's, then log v, log a and each log relevance."""

    def __init__(self, model: Candidate, axes: Array, owners: Array, rows: Array) -> None:
        problem = model.problem
        self.model, self.Y, self.values = model, problem.Y[:, rows].T, model.values[:, rows]
        self.axes, self.owners, self.noise = axes[rows], owners, 1 / problem.weights[rows]
        codes = None if problem.codes is None else problem.codes[rows]
        self.labels = None if codes is None else problem.label_variance * (codes[:, None] == codes)
        self.first = len(model.theta)

    def kernel(self, theta: Array) -> tuple[Array, Array, Array, Array]:
        """Return the scaled axes, 1 + d² / 2a, its logarithm, and k."""
        variance, tail = np.exp(theta[self.first : self.first + 2])
        z = self.axes * np.exp(theta[self.first + 2 :] @ self.owners / 2)
        half = (row_squares(z) / (2 * tail) + 0.5)[:, None]
        base = np.hstack([z / -tail, half, half**0]) @ np.hstack([z, half**0, half]).T
        log = np.log(base)
        kernel = np.multiply(log, -tail)
        kernel += np.log(variance)
        return z, base, log, np.exp(kernel, out=kernel)

    def _inverse(self, covariance: Array) -> tuple[Array, float]:
        """Return Q and the log determinant that goes with it. The covariance is overwritten."""
        upper, failed = lapack.dpotrf(covariance.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The covariance is singular.")
        volume = 2 * np.log(upper.diagonal()).sum()
        inverse = lapack.dpotri(upper, overwrite_c=True)[0]
        inverse = inverse + inverse.T
        inverse.flat[:: len(inverse) + 1] /= 2
        ones = inverse.sum(axis=0)
        inverse = blas.dger(-1 / ones.sum(), ones, ones, a=inverse.T, overwrite_a=True).T
        return inverse, float(volume + np.log(ones.sum()))

    def __call__(self, theta: Array) -> _Mode:
        (count, targets), member = self.Y.shape, self.model.membership
        noise, (variance, tail) = np.exp(theta[0]), np.exp(theta[self.first : self.first + 2])
        z, slope, shape, kernel = self.kernel(theta)
        # ∂k / ∂log relevance is -slope/2 times that column's part of d², and ∂k / ∂log a is a times shape.
        np.divide(kernel, slope, out=slope)
        shape *= kernel
        np.subtract(kernel, shape, out=shape)
        shape -= slope
        values = self.values * np.exp(theta[1 : self.first] @ member / 2)[:, None]
        covariance = values.T @ values
        covariance += kernel
        covariance.flat[:: count + 1] += (noise + NOISE_FLOOR) * self.noise + JITTER * variance
        if self.labels is not None:
            covariance += noise * self.labels
        Q, volume = self._inverse(covariance)
        a = Q @ self.Y
        own, information = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for y in a.T:
            moved = np.hstack([y[:, None], z * y[:, None], z * z * y[:, None]])
            plain, first, second = np.split(slope @ moved, [1, 1 + z.shape[1]], axis=1)
            changes = np.vstack(  # ∂K Q y for each entry of θ.
                [
                    noise * (self.noise * y + (0 if self.labels is None else self.labels @ y)),
                    (member * (values @ y)) @ values,
                    kernel @ y + JITTER * variance * y,
                    tail * (shape @ y),
                    self.owners @ (z * first - (z * z * plain + second) / 2).T,
                ]
            )
            own += changes @ y
            information += changes @ Q @ changes.T
        slope *= Q
        traces = np.hstack(
            [
                noise * (Q.diagonal() @ self.noise + (0 if self.labels is None else np.vdot(Q, self.labels))),
                member @ np.vecdot(values @ Q, values),
                np.vdot(Q, kernel) + JITTER * variance * Q.trace(),
                tail * np.vdot(Q, shape),
                self.owners @ (np.vecdot(z.T, (slope @ z).T) - slope.sum(axis=0) @ (z * z)),
            ]
        )
        deviance = targets * volume + np.vdot(a, self.Y)
        return _Mode(float(deviance), targets * traces - own, information)


def _axes(catalog: Catalog, basis: Gaussian) -> tuple[Array, Array, Array]:
    """Return standardized axes (n, m), which column owns each, (columns, m), and each column's unit."""
    columns = basis.pick(catalog.data.columns)
    along = basis.unplaced(columns, catalog.data).coordinates(catalog.data.X[:, columns]).T
    blocks, units = [], []
    for j, x in zip(columns, along, strict=True):
        if j in catalog.factors:
            units.append(0.5**0.5)
            blocks.append(1.0 * (x == np.unique(x)[:, None]))
        else:
            units.append(float(((x - x[0]) / np.ptp(x)).std() * np.ptp(x)))
            blocks.append((x[None] - x.mean()) / units[-1])
    owners = np.eye(len(blocks)).repeat([len(block) for block in blocks], axis=1)
    return np.concatenate(blocks).T, owners, np.array(units)


def with_surface(catalog: Catalog, model: Candidate) -> Candidate | None:
    """Return the model with a Gaussian process, all variances tuned together; None if it has no use for one."""
    data = catalog.data
    columns = sorted(catalog.prominent(model, _MOST_COLUMNS) + catalog.factors[:_MOST_COLUMNS])
    if len(columns) < 2 or model.noise < 10 * NOISE_FLOOR:
        return None
    bends = [None if j in catalog.factors else even_bend(data.column(j)) for j in columns]
    axes, owners, units = _axes(catalog, Gaussian(columns=columns, bend=bends))
    prior = hyperprior(
        [*(term.kind for term in model.terms), "surface", "tail", *["relevance"] * len(columns)]
    )
    first = len(model.theta)
    theta = np.concatenate([model.theta, prior.mean[first:]])
    theta[:first] -= 1  # The process starts with a share of what the noise and the other terms had.
    theta[first + 2 :] += 1
    order = np.flatnonzero(model.problem.weights)
    order = order[np.random.default_rng(0).permutation(len(order))]
    for rows, steps in _STAGES:
        process = _Process(model, axes, owners, order[:rows])
        theta, mode = climb(process, theta, prior, steps)
        if rows >= len(order):
            break

    kernel, noise = process.kernel(theta)[3], np.exp(theta[0])
    variance, tail = np.exp(theta[first : first + 2])
    relevance = np.exp(theta[first + 2 :])
    matters = relevance * variance > _UNSEEN_SHARE * noise / len(order)
    # Pivoting picks each center where the process is least determined by those before it.
    _, pivots, rank, _ = lapack.dpstrf(kernel, tol=max(_UNSEEN_SHARE * noise, JITTER * variance))
    if rank < 2 or not matters.any():
        return None
    most = int(np.clip((_WORK / catalog.rows) ** 0.5, _FEWEST_CENTERS, _MOST_CENTERS))
    kept = [j for j, used in zip(columns, matters, strict=True) if used]
    basis = Gaussian(
        data.X[np.ix_(order[pivots[: min(rank, most)] - 1], kept)],
        (units / np.sqrt(relevance))[matters].tolist(),
        bend=[bend for bend, used in zip(bends, matters, strict=True) if used] if any(bends) else None,
        tail=float(tail),
        columns=kept,
    )
    # What the widths and the shape cost is known only here, and so goes with the term.
    variances = hyperprior([*(term.kind for term in model.terms), "surface"])
    cost = prior.deviance(theta) - variances.deviance(theta[: first + 1])
    cost += prior.occam_factor(mode.information)
    cost -= variances.occam_factor(mode.information[: first + 1, : first + 1])
    doubt = np.linalg.solve(mode.information + 2 * prior.precision, mode.information)
    term = replace(
        catalog.component("surface", basis, cost=cost), tuned_size=float(doubt.diagonal()[first:].sum())
    )
    found = replace(model.plus([term]), theta=np.append(theta[:first], np.log(variance * term.unit)))
    return found.tuned(2 if len(order) <= _STAGES[-1][0] else 10)
