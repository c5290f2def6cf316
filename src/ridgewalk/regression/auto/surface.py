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
from ridgewalk.regression.criteria import QuadraticModel, posterior_mode
from ridgewalk.regression.extended import Array, row_squares

# These bound the work, which grows with the cube of the rows: most steps are taken on a few of them.
_STAGES = (300, 14), (1_000, 6)  # Rows, and Newton steps.
_ROWS_PER_DEVIANCE = 500  # A step on so many rows must promise a fall of 1, and others as their work goes.
_STRIP = 64  # Columns of a square matrix that are worked on together, so that they stay in the cache.
_MOST_COLUMNS = 40
_MOST_CENTERS = 1_000
_FEWEST_CENTERS = 200
_WORK = 2e10  # The budget for rows × centers² in the final fit.
_IRRELEVANT = 0.1  # Information on a log relevance: about the deviance that its column saves.
_UNSEEN_SHARE = 0.02  # The process may leave this share of the noise's variance between its centers.


def _origin_and_scale(catalog: Catalog, j: int) -> tuple[float, float]:
    return catalog.bend(j) or ((x := catalog.data.column(j)).mean(), np.ptp(x))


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
            origin, scale = _origin_and_scale(catalog, j)
            is_factor = j in catalog.factors
            blocks.append(1.0 * (x == np.unique(x)[:, None]) if is_factor else (x[None] - origin) / scale)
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
    """A model plus the process, on some rows. θ is the model's, then log v, log a and that of the axes.

    Its square matrices are symmetric, so only their upper triangles are worked out and read.
    """

    def __init__(self, model: Candidate, axes: Axes, rows: Array) -> None:
        problem = model.problem
        self.model, self.Y, self.values = model, problem.Y[:, rows].T, model.values[:, rows]
        self.axes, self.rows, self.noise = axes, rows, 1 / problem.weights[rows]
        codes = None if problem.codes is None else problem.codes[rows]
        self.labels = None if codes is None else problem.label_variance * (codes[:, None] == codes).T
        self.first = len(model.theta)
        # Fresh memory for each step would cost a third more. The order is Fortran's, as LAPACK wants it.
        self.work = np.zeros((4, len(rows), len(rows))).transpose(0, 2, 1)
        self.strips = [np.s_[: k + _STRIP, k : k + _STRIP] for k in range(0, len(rows), _STRIP)]
        # Which parameter each derivative of an axis belongs to.
        moved = np.append(axes.owners, axes.count + np.arange(len(axes.bent)))
        self.moves = np.eye(moved.max() + 1)[:, moved]

    def kernel(self, theta: Array, z: Array) -> tuple[Array, Array, Array]:
        """Return k, its slope and its shape, for the scaled axes z.

        Moving an axis by dz changes k by -slope Δz Δdz, and ∂k / ∂log a is a times shape.
        """
        tail, (kernel, slope, shape) = np.exp(theta[self.first + 1]), self.work[:3]
        half = (row_squares(z) / (2 * tail) + 0.5)[:, None]
        left, right = np.hstack([z / -tail, half, half**0]), np.hstack([z, half**0, half])
        for strip in self.strips:
            base = (left[strip[1]] @ right[strip[0]].T).T  # 1 + d² / 2a
            log = np.log(base)
            kernel[strip] = k = np.exp(theta[self.first] - tail * log)
            slope[strip] = np.divide(k, base, out=base)
            shape[strip] = k - log * k - base
        return kernel, slope, shape

    def _inverse(self, covariance: Array, values: Array) -> tuple[Array, float, Array]:
        """Return Q, its log determinant, and vᵀQv for each row v of values. The covariance is overwritten."""
        upper, failed = lapack.dpotrf(covariance, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The covariance is singular.")
        volume = 2 * np.log(upper.diagonal()).sum()
        root = lapack.dtrtri(upper, overwrite_c=True)[0]
        ones = root @ root.sum(axis=0)
        whitened = blas.dtrmm(1.0, root, values.T, trans_a=True)
        forms = row_squares(whitened.T) - (values @ ones) ** 2 / ones.sum()
        Q = blas.dsyr(-1 / ones.sum(), ones, a=lapack.dlauum(root, overwrite_c=True)[0], overwrite_a=True)
        return Q, float(volume + np.log(ones.sum())), forms

    def __call__(self, theta: Array) -> QuadraticModel:
        (count, targets), member = self.Y.shape, self.model.membership
        noise, (variance, tail) = np.exp(theta[0]), np.exp(theta[self.first : self.first + 2])
        z, turn = (part[self.rows] for part in self.axes.at(theta[self.first + 2 :])[:2])
        kernel, slope, shape = self.kernel(theta, z)
        z, dz = np.hstack([z, z[:, self.axes.bent]]), np.hstack([z / 2, turn])
        values = self.values * np.exp(theta[1 : self.first] @ member / 2)[:, None]
        covariance = self.work[3]
        for strip in self.strips:
            covariance[strip] = kernel[strip]
            if self.labels is not None:
                covariance[strip] += noise * self.labels[strip]
        if len(values):
            covariance = blas.dsyrk(1.0, values.T, 1.0, covariance, overwrite_c=True)
        covariance.flat[:: count + 1] += (noise + NOISE_FLOOR) * self.noise + JITTER * variance
        Q, volume, forms = self._inverse(covariance, values)
        deviance, own, information = targets * volume, np.zeros(len(theta)), np.zeros((len(theta),) * 2)
        for target in self.Y.T:
            y = blas.dsymv(1.0, Q, target)
            products = blas.dsymm(1.0, slope, np.hstack([z, dz, z * dz, z[:, :1] ** 0]) * y[:, None])
            by_z, by_dz, by_both, plain = np.split(products, z.shape[1] * np.arange(1, 4), axis=1)
            changes = np.vstack(  # ∂K Q y for each entry of θ.
                [
                    noise * (self.noise * y + (0 if self.labels is None else self.labels @ y)),
                    (member * (values @ y)) @ values,
                    blas.dsymv(1.0, kernel, y) + JITTER * variance * y,
                    blas.dsymv(tail, shape, y),
                    self.moves @ (z * by_dz + dz * by_z - z * dz * plain - by_both).T,
                ]
            )
            deviance += y @ target
            own += changes @ y
            information += changes @ blas.dsymm(1.0, Q, changes.T)
        for strip in self.strips:
            slope[strip] *= Q[strip]
        by_dz, plain = np.split(blas.dsymm(1.0, slope, np.hstack([dz, z[:, :1] ** 0])), [-1], axis=1)
        traces = np.hstack(
            [
                noise * (Q.diagonal() @ self.noise + (0 if self.labels is None else _trace(Q, self.labels))),
                member @ forms,
                _trace(Q, kernel) + JITTER * variance * Q.trace(),
                tail * _trace(Q, shape),
                2 * self.moves @ (z * (by_dz - plain * dz)).sum(axis=0),
            ]
        )
        return QuadraticModel(float(deviance), targets * traces - own, information)


def _trace(Q: Array, M: Array) -> float:
    """Return tr(QM) from the upper triangles of two symmetric matrices. Q holds zeros below its own."""
    return float(2 * np.vdot(Q.T, M.T) - Q.diagonal() @ M.diagonal())


def with_surface(catalog: Catalog, model: Candidate) -> Candidate | None:
    """Return the model with a Gaussian process, all tuned together; None if it has no use for one."""
    data = catalog.data
    factors = [j for j in catalog.factors if catalog.distinct[j] <= MOST_LABELS]
    columns = sorted(catalog.strongest_columns(model, _MOST_COLUMNS) + factors[:_MOST_COLUMNS])
    if not columns or model.noise < 10 * NOISE_FLOOR:
        return None
    axes = Axes.of(catalog, columns)
    kinds = (*(term.kind for term in model.terms), "surface")
    prior = hyperprior((*kinds, "tail", *["relevance"] * axes.count, *["ease"] * len(axes.bent)))
    first = len(model.theta)
    theta = np.concatenate([model.theta, prior.mean[first:]])
    theta[:first] -= 1  # The process starts with a share of what the noise and the other terms had.
    theta[first + 2 : first + 2 + axes.count] += 1
    # Drawing the rows by their rank in y makes the draw the same in any order and sign of the columns.
    order = np.argsort(data.Y[:, 0], kind="stable")[np.random.default_rng(0).permutation(len(data))]
    order = order[model.problem.weights[order] > 0]
    for rows, steps in _STAGES:
        process = RowSpace(model, axes, order[:rows])
        least_gain = (len(process.rows) / _ROWS_PER_DEVIANCE) ** 3
        theta, mode = posterior_mode(process, theta, prior, steps, least_gain)
        if rows >= len(order):
            break

    z, _, widths = axes.at(theta[first + 2 :])
    kernel, noise = process.kernel(theta, z[process.rows])[0], np.exp(theta[0])
    variance, tail = np.exp(theta[first : first + 2])
    # The least relevant columns are dropped, as long as their joint relevance cannot be told from zero.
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
    scales = [1.0 if j in catalog.factors else _origin_and_scale(catalog, j)[1] for j in columns]
    kept, bends = list(compress(columns, matters)), list(compress(bends, matters))
    basis = Gaussian(
        data.X[np.ix_(order[pivots[: min(rank, most)] - 1], kept)],
        (widths[np.unique(axes.owners, return_index=True)[1]] * scales)[matters].tolist(),
        bend=bends if any(bends) else None,
        tail=float(tail),
        columns=kept,
    )
    # The cost of the widths and the shape is known only here, so it is stored with the term.
    variances = hyperprior(kinds)
    cost = prior.deviance(theta) - variances.deviance(theta[: first + 1])
    cost += prior.occam_factor(mode.information)
    cost -= variances.occam_factor(mode.information[: first + 1, : first + 1])
    tuned_size = float(prior.effective_sizes(mode.information)[first + 1 :].sum())
    term = replace(catalog.component("surface", basis, cost=cost), tuned_size=tuned_size)
    found = replace(model.plus([term]), theta=np.append(theta[:first], np.log(variance * term.unit)))
    return found.tuned(0 if len(order) <= _STAGES[-1][0] else 10)
