"""A Gaussian process over the columns together, with a width for each that matters.

Its kernel is the rational quadratic, k = v (1 + d² / 2a)^-a, a mixture of Gaussian bumps of many widths
(Rasmussen & Williams, eq. 4.19). d² sums each column's squared difference times its relevance, 1 / width².
The widths are found in the space of the rows, where y has the covariance K = noise + other terms + k and
the deviance has the gradient tr(Q ∂K) - yᵀQ ∂K Q y, with Q the inverse of K apart from the intercept.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.auto.candidate import Candidate
from ridgewalk.regression.auto.catalog import MOST_LABELS, Catalog
from ridgewalk.regression.auto.priors import hyperprior
from ridgewalk.regression.auto.problem import NOISE_FLOOR
from ridgewalk.regression.bases import Gaussian
from ridgewalk.regression.bases.gaussian import JITTER
from ridgewalk.regression.criteria import climb
from ridgewalk.regression.extended import Array, row_squares

# These bound the work, which grows with the cube of the rows: most steps are taken on a few of them.
_STAGES = (300, 14), (1_000, 6)  # Rows, and Newton steps.
_MOST_COLUMNS = 40
_MOST_CENTERS = 1_000
_FEWEST_CENTERS = 200
_WORK = 2e10  # Rows times centers squared, in the final fit.
_IRRELEVANT = 0.1  # Information on a log relevance: about the deviance that its column saves.
_UNSEEN_SHARE = 0.02  # Of the noise's variance. So much of the process may be left between the centers.


@dataclass(frozen=True)
class _Mode:
    deviance: float
    gradient: Array
    information: Array


@dataclass(frozen=True)
class Axes:
    """The columns as axes of the process: a number is one axis, and a factor has one for each label.

    Their parameters are each column's log relevance, and then the log of how far each long tail's bend
    has been eased from the one that evens it out.
    """

    values: Array  # (n, axes), from 0 to 1 or, where there is a bend, in units of its scale.
    owners: Array  # The column of each axis.
    numbers: Array  # Which axes hold numbers.
    bent: Array  # The places of those with a bend.

    @classmethod
    def of(cls, catalog: Catalog, columns: list[int]) -> "Axes":
        blocks = []
        for j in columns:
            x = catalog.data.column(j)
            origin, scale = catalog.bend(j) or (x.mean(), np.ptp(x))
            blocks.append(
                1.0 * (x == np.unique(x)[:, None]) if j in catalog.factors else (x[None] - origin) / scale
            )
        owners = np.arange(len(columns)).repeat([len(block) for block in blocks])
        numbers = np.array([columns[k] not in catalog.factors for k in owners])
        bent = np.flatnonzero([catalog.bend(columns[k]) is not None for k in owners])
        return cls(np.concatenate(blocks).T, owners, numbers, bent)

    @property
    def count(self) -> int:
        return int(self.owners[-1]) + 1

    def at(self, theta: Array) -> tuple[Array, Array, Array]:
        """Return the axes over their widths, the bent ones' derivatives in their easing, and the widths."""
        z, ease = self.values.copy(), np.exp(theta[self.count :])
        u = z[:, self.bent] / ease
        z[:, self.bent] = ease * np.arcsinh(u)
        turn = z[:, self.bent] - ease * u / np.hypot(1, u)
        z -= z.mean(axis=0)
        # The prior takes a number in standard deviations, and puts two labels √2 apart.
        spread = np.where(self.numbers, z.std(axis=0), 1.0)
        own = z[:, self.bent]
        turn -= own * (own * turn).mean(axis=0) / spread[self.bent] ** 2
        widths = spread * np.exp(-theta[self.owners] / 2)
        return z / widths, turn / widths[self.bent], np.where(self.numbers, widths, widths / 2**0.5)


class RowSpace:
    """A model plus the process, on some rows. θ is the model's, then log v, log a and that of the axes."""

    def __init__(self, model: Candidate, axes: Axes, rows: Array) -> None:
        problem = model.problem
        self.model, self.Y, self.values = model, problem.Y[:, rows].T, model.values[:, rows]
        self.axes, self.rows, self.noise = axes, rows, 1 / problem.weights[rows]
        codes = None if problem.codes is None else problem.codes[rows]
        self.labels = None if codes is None else problem.label_variance * (codes[:, None] == codes)
        self.first = len(model.theta)
        self.work = np.empty((4, len(rows), len(rows)))  # Fresh memory for each step would cost a third more.
        moved = np.append(axes.owners, axes.count + np.arange(len(axes.bent)))
        self.moves = np.eye(moved.max() + 1)[
            :, moved
        ]  # Which parameter each derivative of an axis belongs to.

    def kernel(self, theta: Array, z: Array) -> tuple[Array, Array, Array]:
        """Return 1 + d² / 2a, its logarithm, and k, for the scaled axes z."""
        variance, tail = np.exp(theta[self.first : self.first + 2])
        half = (row_squares(z) / (2 * tail) + 0.5)[:, None]
        base, log, kernel = self.work[:3]
        np.matmul(np.hstack([z / -tail, half, half**0]), np.hstack([z, half**0, half]).T, out=base)
        np.multiply(np.log(base, out=log), -tail, out=kernel)
        kernel += np.log(variance)
        return base, log, np.exp(kernel, out=kernel)

    def _inverse(self, covariance: Array) -> tuple[Array, float]:
        """Return Q and the log determinant that goes with it. The covariance is overwritten."""
        upper, failed = lapack.dpotrf(covariance.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The covariance is singular.")
        volume = 2 * np.log(upper.diagonal()).sum()
        inverse = lapack.dpotri(upper, overwrite_c=True)[0]
        inverse += inverse.T
        inverse.flat[:: len(inverse) + 1] /= 2
        ones = inverse.sum(axis=0)
        inverse = blas.dger(-1 / ones.sum(), ones, ones, a=inverse, overwrite_a=True).T
        return inverse, float(volume + np.log(ones.sum()))

    def __call__(self, theta: Array) -> _Mode:
        (count, targets), member = self.Y.shape, self.model.membership
        noise, (variance, tail) = np.exp(theta[0]), np.exp(theta[self.first : self.first + 2])
        z, turn = (part[self.rows] for part in self.axes.at(theta[self.first + 2 :])[:2])
        slope, shape, kernel = self.kernel(theta, z)
        z, dz = np.hstack([z, z[:, self.axes.bent]]), np.hstack([z / 2, turn])
        # Moving an axis by dz changes k by -slope Δz Δdz, and ∂k / ∂log a is a times shape.
        np.divide(kernel, slope, out=slope)
        shape *= kernel
        np.subtract(kernel, shape, out=shape)
        shape -= slope
        values = self.values * np.exp(theta[1 : self.first] @ member / 2)[:, None]
        covariance = np.matmul(values.T, values, out=self.work[3])
        covariance += kernel
        covariance.flat[:: count + 1] += (noise + NOISE_FLOOR) * self.noise + JITTER * variance
        if self.labels is not None:
            covariance += noise * self.labels
        Q, volume = self._inverse(covariance)
        a = Q @ self.Y
        own, information = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for y in a.T:
            by_z, by_dz, by_both, plain = np.split(
                slope @ (np.hstack([z, dz, z * dz, z[:, :1] ** 0]) * y[:, None]),
                z.shape[1] * np.arange(1, 4),
                axis=1,
            )
            changes = np.vstack(  # ∂K Q y for each entry of θ.
                [
                    noise * (self.noise * y + (0 if self.labels is None else self.labels @ y)),
                    (member * (values @ y)) @ values,
                    kernel @ y + JITTER * variance * y,
                    tail * (shape @ y),
                    self.moves @ (z * by_dz + dz * by_z - z * dz * plain - by_both).T,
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
                2 * self.moves @ (np.vecdot(z.T, (slope @ dz).T) - slope.sum(axis=0) @ (z * dz)),
            ]
        )
        deviance = targets * volume + np.vdot(a, self.Y)
        return _Mode(float(deviance), targets * traces - own, information)


def with_surface(catalog: Catalog, model: Candidate) -> Candidate | None:
    """Return the model with a Gaussian process, all tuned together; None if it has no use for one."""
    data = catalog.data
    factors = [j for j in catalog.factors if catalog.distinct[j] <= MOST_LABELS]
    columns = sorted(catalog.prominent(model, _MOST_COLUMNS) + factors[:_MOST_COLUMNS])
    if not columns or model.noise < 10 * NOISE_FLOOR:
        return None
    axes = Axes.of(catalog, columns)
    kinds = [*(term.kind for term in model.terms), "surface"]
    prior = hyperprior([*kinds, "tail", *["relevance"] * axes.count, *["ease"] * len(axes.bent)])
    first = len(model.theta)
    theta = np.concatenate([model.theta, prior.mean[first:]])
    theta[:first] -= 1  # The process starts with a share of what the noise and the other terms had.
    theta[first + 2 : first + 2 + axes.count] += 1
    # Drawing the rows by their rank in y makes the draw the same in any order and sign of the columns.
    order = np.argsort(data.Y[:, 0], kind="stable")[np.random.default_rng(0).permutation(len(data))]
    order = order[model.problem.weights[order] > 0]
    for rows, steps in _STAGES:
        process = RowSpace(model, axes, order[:rows])
        theta, mode = climb(process, theta, prior, steps)
        if rows >= len(order):
            break

    z, _, widths = axes.at(theta[first + 2 :])
    kernel, noise = process.kernel(theta, z[process.rows])[2], np.exp(theta[0])
    variance, tail = np.exp(theta[first : first + 2])
    # The least relevant columns go, so long as together they cannot be told from no relevance at all.
    own = first + 2 + np.argsort(mode.information.diagonal()[first + 2 :][: axes.count])
    together = mode.information[np.ix_(own, own)].cumsum(axis=0).cumsum(axis=1).diagonal()
    matters = np.ones(axes.count, dtype=bool)
    matters[own[np.maximum.accumulate(together) < _IRRELEVANT] - first - 2] = False
    # Pivoting picks each center where the process is least determined by those before it.
    np.fill_diagonal(kernel, variance * (1 + np.linspace(JITTER, 0, len(kernel))))  # Rounding breaks no ties.
    _, pivots, rank, _ = lapack.dpstrf(kernel, tol=max(_UNSEEN_SHARE * noise, JITTER * variance))
    if rank < 2 or not matters.any():
        return None
    most = int(np.clip((_WORK / catalog.rows) ** 0.5, _FEWEST_CENTERS, _MOST_CENTERS))
    eases = iter(np.exp(theta[first + 2 + axes.count :]).tolist())
    bends = [bend and (bend[0], bend[1] * next(eases)) for bend in map(catalog.bend, columns)]
    scales = [
        1.0 if j in catalog.factors else (catalog.bend(j) or (0, np.ptp(data.column(j))))[1] for j in columns
    ]
    kept, bends = list(compress(columns, matters)), list(compress(bends, matters))
    basis = Gaussian(
        data.X[np.ix_(order[pivots[: min(rank, most)] - 1], kept)],
        (widths[np.unique(axes.owners, return_index=True)[1]] * scales)[matters].tolist(),
        bend=bends if any(bends) else None,
        tail=float(tail),
        columns=kept,
    )
    # What the widths and the shape cost is known only here, and so goes with the term.
    variances = hyperprior(kinds)
    cost = prior.deviance(theta) - variances.deviance(theta[: first + 1])
    cost += prior.occam_factor(mode.information)
    cost -= variances.occam_factor(mode.information[: first + 1, : first + 1])
    tuned_size = float(prior.effective_sizes(mode.information)[first + 1 :].sum())
    term = replace(catalog.component("surface", basis, cost=cost), tuned_size=tuned_size)
    found = replace(model.plus([term]), theta=np.append(theta[:first], np.log(variance * term.unit)))
    return found.tuned(0 if len(order) <= _STAGES[-1][0] else 10)
