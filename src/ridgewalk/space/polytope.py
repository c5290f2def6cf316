"""The polytope of some linear constraints: sampling it, and projecting onto it.

There are m constraints on p parameters. Methods take and return the parameters' own values, shape (n, p).
Internally a setting is u, scaled to [0, 1], and each constraint is a row of A u <= b or A u == b.

Sampling is hit-and-run (Smith, 1984), with directions taken from an ensemble of walkers. Projection maximizes
the Lagrange dual of min |u - u₀|². Parameters with steps are then rounded and repaired greedily.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp

from ridgewalk.space.ordered import Ordered

# Inequalities are met with a small margin, so that they still hold after rounding.
_MARGIN, _STRICT, _CONVERGED = 1e-12, 1e-5, 1e-13
_NEWTON_STEPS, _LATTICE_STEPS = 30, 40
_WALKERS, _BURN_IN = 512, 40
_SECONDS_TO_SOLVE = 5.0
# Rows are rounded to the grid in blocks, so that no array has many more numbers than this.
_BLOCK_CELLS = 200_000


class Polytope:
    """The settings x with `weights` @ x "<", "<=" or "==" `bounds`, row by row. `weights` is (m, p)."""

    def __init__(
        self, kinds: Sequence[Ordered], weights: np.ndarray, relations: Sequence[str], bounds: np.ndarray
    ) -> None:
        self._kinds = kinds
        self._low, high = np.array([kind.numbers(np.array([0.0, 1.0])) for kind in kinds]).T
        self._width = high - self._low
        self._stepped = np.array([kind.size is not None for kind in kinds])
        self._equal = np.array([relation == "==" for relation in relations])
        size = np.abs(weights * self._width).max(axis=1)
        self._A = weights * self._width / size[:, None]
        steps = np.array([kind.spacing for kind in kinds])
        self._steps = steps / self._width
        self._listed = np.flatnonzero(self._stepped & (steps == 0)).tolist()
        slacks = map(partial(_tightened, steps), weights, relations, bounds - weights @ self._low)
        slack, strict = np.array(list(slacks)).T
        # Values on steps may meet a bound exactly. A strict one needs a margin above the solver's tolerance.
        on_steps = ~weights[:, ~self._stepped].any(axis=1)
        self._b = slack / size - np.where(on_steps, _STRICT * strict, _MARGIN * ~self._equal)

    @cached_property
    def _centre(self) -> np.ndarray | None:
        """The point that maximizes the least slack to any face, or None if the polytope is empty."""
        p = len(self._kinds)
        faces = np.vstack([self._A, np.eye(p), -np.eye(p)])
        equal, high = np.r_[self._equal, np.zeros(2 * p, bool)], np.r_[self._b, np.ones(p), np.zeros(p)]
        rows = LinearConstraint(np.column_stack([faces, ~equal]), np.where(equal, high, -np.inf), high)
        solution = milp(np.r_[np.zeros(p), -1], constraints=rows, bounds=Bounds(0, 1))
        return None if solution.x is None else np.asarray(solution.x[:p])

    @property
    def is_empty(self) -> bool:
        """Whether no point meets the constraints, even if steps are ignored."""
        return self._centre is None

    def _project(self, u: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        """Project points approximately, within bounds, by Newton steps on the dual with a diagonal Hessian.

        The diagonal is Gershgorin's bound, so for one constraint, such as a mixture's sum, the step is exact.
        """
        A, sizes = self._A, np.abs(self._A)
        coupling, least = sizes * sizes.sum(axis=0), np.where(self._equal, -np.inf, 0.0)
        duals = np.zeros((len(u), len(A)))
        for _ in range(_NEWTON_STEPS):
            moved = u - duals @ A
            inside = np.clip(moved, low, high)
            curvature = (moved == inside) @ coupling.T
            stepped = np.maximum(duals + (inside @ A.T - self._b) / np.where(curvature, curvature, 1), least)
            if np.abs(stepped - duals).max(initial=0) < _CONVERGED / len(self._kinds):
                break
            duals = stepped
        return np.asarray(inside)

    def _max_step(self, u: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return the largest step along each direction that stays within the polytope, shape (n,)."""
        A, b = self._A[~self._equal], self._b[~self._equal]
        slack, rates = (
            np.hstack([b - u @ A.T, 1 - u, u]),
            np.hstack([directions @ A.T, directions, -directions]),
        )
        leaving = rates > _CONVERGED
        return np.asarray(
            np.where(leaving, np.maximum(slack, 0) / np.where(leaving, rates, 1), 1e9).min(axis=1)
        )

    def _inside(self, u: np.ndarray) -> np.ndarray:
        u = self._project(u, 0.0, 1.0)
        # Points that the Newton steps left outside are moved toward the centre.
        outside = (_excess(u @ self._A.T - self._b, self._equal) > 2 * _CONVERGED).any(axis=1)
        if outside.any() and self._centre is not None:
            directions = self.project_directions(u[outside] - self._centre)
            max_step = self._max_step(np.broadcast_to(self._centre, directions.shape), directions)
            u[outside] = self._centre + np.minimum(max_step, 1)[:, None] * directions
        return u

    def project_directions(self, directions: np.ndarray) -> np.ndarray:
        """Project directions in u onto the null space of the equalities."""
        return np.asarray(directions - directions @ self._row_space_projector)

    @cached_property
    def _row_space_projector(self) -> np.ndarray:
        return np.asarray(np.linalg.pinv(self._A[self._equal]) @ self._A[self._equal])

    def nearest(self, values: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Return values near these that meet the constraints, without moving the columns `held`, (p,).

        On an awkward grid, some may still miss.
        """
        u = (values - self._low) / self._width
        u = self._project_others(u, held) if held.any() else self._inside(u)
        if (stepped := self._stepped & ~held).any():
            blocks = np.array_split(u, 1 + len(u) * np.count_nonzero(self._A) // _BLOCK_CELLS)
            u = np.vstack([self._round_to_grid(block, held) for block in blocks])
            if not (stepped | held).all():
                u = self._project_others(u, stepped | held)
        return np.asarray(self._low + self._width * u)

    def _project_others(self, u: np.ndarray, held: np.ndarray) -> np.ndarray:
        return self._project(u, np.where(held, u, 0), np.where(held, u, 1))

    def _neighbours(self, u: np.ndarray, steps: int) -> np.ndarray:
        even = np.where(self._steps > 0, self._steps, 1)
        # Halves round up, so that values a whole number of steps apart stay so.
        moved = np.where(self._steps > 0, np.clip((np.floor(u / even + 0.5 + 1e-9) + steps) * even, 0, 1), u)
        for column in self._listed:
            low, width = self._low[column], self._width[column]
            moved[:, column] = (self._kinds[column].stepped(low + width * u[:, column], steps) - low) / width
        return moved

    def _round_to_grid(self, target: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Round to the grid, then greedily take the single steps that reduce the violation most.

        Ties go to the step that stays nearest to the target.
        """
        u, p = np.where(held, target, self._neighbours(target, 0)), len(self._kinds)
        faces = ~self._A[:, ~(self._stepped | held)].any(axis=1)  # No continuous part can mend these.
        A, b, equal = self._A[faces], self._b[faces], self._equal[faces]
        # A step up or down changes only the constraints in which its parameter has a weight.
        move, face = np.nonzero(both := np.vstack([A.T, A.T]))
        weights, (moving, starts) = both[move, face], np.unique(move, return_index=True)
        rows = np.arange(len(u))
        for _ in range(_LATTICE_STEPS):
            residuals = u[rows] @ A.T - b
            missing = _excess(residuals, equal).sum(axis=1) > _MARGIN
            rows, residuals = rows[missing], residuals[missing][:, face]
            if not len(rows):
                break
            here = u[rows]
            moves = np.hstack([(self._neighbours(here, steps) - here) * ~held for steps in (1, -1)])
            after = _excess(residuals + moves[:, move] * weights, equal[face])
            change = np.zeros(moves.shape)
            change[:, moving] = np.add.reduceat(after - _excess(residuals, equal[face]), starts, axis=1)
            detour = np.abs(np.tile(here - target[rows], 2) + moves) - np.tile(np.abs(here - target[rows]), 2)
            best = np.where(moves != 0, change + 1e-3 * detour, np.inf).argmin(axis=1)
            u[rows, best % p] += moves[np.arange(len(rows)), best]
        return u

    def _hit_and_run(self, u: np.ndarray, walkers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Take a hit-and-run step. Each direction joins two walkers, so thin polytopes mix just as fast."""
        first, second = walkers[rng.integers(len(walkers), size=(2, len(u)))]
        directions = self.project_directions(first - second)
        forth, back = self._max_step(u, directions), self._max_step(u, -directions)
        steps = np.where(forth + back < 1e9, rng.random(len(u)) * (forth + back) - back, 0)
        return np.asarray(u + steps[:, None] * directions)

    @cached_property
    def _walkers(self) -> np.ndarray:
        rng = np.random.default_rng(0)
        u = self._inside(rng.random((_WALKERS, len(self._kinds))))
        u = (u + u.mean(axis=0)) / 2
        for _ in range(_BURN_IN):
            u = self._hit_and_run(u, u, rng)
        return u

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return values that are nearly uniform over the polytope, ignoring steps."""
        u = self._hit_and_run(self._walkers[rng.integers(_WALKERS, size=count)], self._walkers, rng)
        return np.asarray(self._low + self._width * u)

    def solve(self, rng: np.random.Generator) -> np.ndarray | None:
        """Return a random feasible corner on the grid, found by integer programming, or None."""
        parts = [kind.as_variables() for kind in self._kinds]
        to_u = block_diag(*(part.weights / width for part, width in zip(parts, self._width, strict=True)))
        sums = block_diag(*(np.ones(len(part.weights)) for part in parts))
        solution = milp(
            rng.standard_normal(len(parts)) @ to_u,
            constraints=[
                LinearConstraint(self._A @ to_u, np.where(self._equal, self._b, -np.inf), self._b),
                LinearConstraint(sums, 0, [part.most for part in parts]),
            ],
            integrality=self._stepped @ sums,
            options={"time_limit": _SECONDS_TO_SOLVE, "mip_rel_gap": 1.0},
        )
        return None if solution.x is None else np.asarray(self._low + self._width * (to_u @ solution.x))


def _excess(residuals: np.ndarray, equal: np.ndarray) -> np.ndarray:
    """Return by how much each constraint is missed, given A u - b."""
    return np.asarray(np.where(equal, np.abs(residuals), np.maximum(residuals, 0)))


def _tightened(steps: np.ndarray, weights: np.ndarray, relation: str, slack: float) -> tuple[float, bool]:
    """Round a bound down to a weighted sum that the steps can reach. Also say whether it stays strict."""
    if relation == "==" or not steps[weights != 0].all():
        return slack, relation == "<"
    sizes = [Fraction(f"{size:.12g}") for size in (weights * steps)[weights != 0]]
    common = math.lcm(*(size.denominator for size in sizes))
    unit = math.gcd(*(int(size * common) for size in sizes)) / common
    return unit * math.floor(slack / unit + (-1e-6 if relation == "<" else 1e-6)), False
