"""The settings that meet some linear constraints: sampling them, and finding the nearest one.

Inside, a setting is u, its values scaled to [0, 1], and the constraints are A u <= b or A u == b, row by row.
Outside, it is an array of the parameters' own values, (n, p).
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

# Inequalities are met with this much to spare, so that they still hold after rounding.
_MARGIN, _STRICT, _CONVERGED = 1e-12, 1e-5, 1e-13
_NEWTON_STEPS, _LATTICE_STEPS = 30, 40
_WALKERS, _WALKS = 512, 40
_SECONDS_TO_SOLVE = 5.0


class Polytope:
    """`weights`, (m, p), times the values of some parameters is "<", "<=" or "==" to `bounds`, row by row."""

    def __init__(
        self, kinds: Sequence[Ordered], weights: np.ndarray, relations: Sequence[str], bounds: np.ndarray
    ) -> None:
        self._kinds = kinds
        self._low, high = np.array([kind.numbers(np.array([0.0, 1.0])) for kind in kinds]).T
        self._width = high - self._low
        self._stepped = np.array([kind.size is not None for kind in kinds])
        self._equal = np.array([relation == "==" for relation in relations])
        self._on_steps = ~weights[:, ~self._stepped].any(axis=1)
        size = np.abs(weights * self._width).max(axis=1)
        self._A = weights * self._width / size[:, None]
        steps = np.array([kind.spacing for kind in kinds])
        self._steps = steps / self._width
        self._listed = np.flatnonzero(self._stepped & (steps == 0)).tolist()
        rooms = map(partial(_tightened, steps), weights, relations, bounds - weights @ self._low)
        room, strict = np.array(list(rooms)).T
        # Values on steps may meet a bound exactly. To miss a strict one, they need a margin that solvers can
        # see.
        self._b = room / size - np.where(self._on_steps, _STRICT * strict, _MARGIN * ~self._equal)

    def _excess(self, u: np.ndarray) -> np.ndarray:
        residuals = u @ self._A.T - self._b
        return np.asarray(np.where(self._equal, np.abs(residuals), np.maximum(residuals, 0)))

    @cached_property
    def _centre(self) -> np.ndarray | None:
        """The point with the most room to every face, or None where there is no point at all."""
        p = len(self._kinds)
        faces = np.vstack([self._A, np.eye(p), -np.eye(p)])
        equal, high = np.r_[self._equal, np.zeros(2 * p, bool)], np.r_[self._b, np.ones(p), np.zeros(p)]
        rows = LinearConstraint(np.column_stack([faces, ~equal]), np.where(equal, high, -np.inf), high)
        solution = milp(np.r_[np.zeros(p), -1], constraints=rows, bounds=Bounds(0, 1))
        return None if solution.x is None else np.asarray(solution.x[:p])

    @property
    def is_empty(self) -> bool:
        """Whether no point meets the constraints, even between the steps."""
        return self._centre is None

    def _project(self, u: np.ndarray, low: np.ndarray | float, high: np.ndarray | float) -> np.ndarray:
        """Return about the nearest points within bounds, by Newton steps on the dual with a diagonal Hessian.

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

    def _reach(self, u: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return how many times its direction each point can move before it meets a face, shape (n,)."""
        A, b = self._A[~self._equal], self._b[~self._equal]
        room, rates = (
            np.hstack([b - u @ A.T, 1 - u, u]),
            np.hstack([directions @ A.T, directions, -directions]),
        )
        leaving = rates > _CONVERGED
        return np.asarray(
            np.where(leaving, np.maximum(room, 0) / np.where(leaving, rates, 1), 1e9).min(axis=1)
        )

    def _inside(self, u: np.ndarray) -> np.ndarray:
        u = self._project(u, 0.0, 1.0)
        # What the Newton steps left outside is drawn toward the centre.
        if (outside := (self._excess(u) > 2 * _CONVERGED).any(axis=1)).any() and self._centre is not None:
            directions = self.along(u[outside] - self._centre)
            reach = self._reach(np.broadcast_to(self._centre, directions.shape), directions)
            u[outside] = self._centre + np.minimum(reach, 1)[:, None] * directions
        return u

    def along(self, directions: np.ndarray) -> np.ndarray:
        """Return directions in u without their part that would break an equality."""
        return np.asarray(directions - directions @ self._normals)

    @cached_property
    def _normals(self) -> np.ndarray:
        return np.asarray(np.linalg.pinv(self._A[self._equal]) @ self._A[self._equal])

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """Return values near these that meet the constraints. On an awkward grid, some may still miss."""
        u = self._inside((values - self._low) / self._width)
        if self._stepped.any():
            u = self._onto_steps(u)
            if not self._stepped.all():
                u = self._project(u, np.where(self._stepped, u, 0), np.where(self._stepped, u, 1))
        return np.asarray(self._low + self._width * u)

    def _neighbours(self, u: np.ndarray, steps: int) -> np.ndarray:
        even = np.where(self._steps > 0, self._steps, 1)
        # Halves round up, so that values a whole number of steps apart stay so.
        moved = np.where(self._steps > 0, np.clip((np.floor(u / even + 0.5 + 1e-9) + steps) * even, 0, 1), u)
        for column in self._listed:
            low, width = self._low[column], self._width[column]
            moved[:, column] = (self._kinds[column].stepped(low + width * u[:, column], steps) - low) / width
        return moved

    def _onto_steps(self, target: np.ndarray) -> np.ndarray:
        """Round to the steps, then take the single steps that mend most, the nearest to the target first."""
        u, p = self._neighbours(target, 0), len(self._kinds)
        A, b, equal = self._A[self._on_steps], self._b[self._on_steps], self._equal[self._on_steps]
        rows = np.arange(len(u))

        def excess(residuals: np.ndarray) -> np.ndarray:
            return np.asarray(np.where(equal, np.abs(residuals), np.maximum(residuals, 0)).sum(axis=-1))

        for _ in range(_LATTICE_STEPS):
            rows = rows[excess(u[rows] @ A.T - b) > _MARGIN]
            if not len(rows):
                break
            here = u[rows]
            moves = np.hstack([self._neighbours(here, steps) - here for steps in (1, -1)])
            after = excess((here @ A.T - b)[:, None] + moves[..., None] * np.vstack([A.T, A.T]))
            detour = np.abs(np.tile(here - target[rows], 2) + moves) - np.tile(np.abs(here - target[rows]), 2)
            best = np.where(moves != 0, after + 1e-3 * detour, np.inf).argmin(axis=1)
            u[rows, best % p] += moves[np.arange(len(rows)), best]
        return u

    def _walk(self, u: np.ndarray, walkers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Take a step of hit-and-run. Its directions join two walkers, so a thin polytope is no harder."""
        first, second = walkers[rng.integers(len(walkers), size=(2, len(u)))]
        directions = self.along(first - second)
        forth, back = self._reach(u, directions), self._reach(u, -directions)
        steps = np.where(forth + back < 1e9, rng.random(len(u)) * (forth + back) - back, 0)
        return np.asarray(u + steps[:, None] * directions)

    @cached_property
    def _walkers(self) -> np.ndarray:
        rng = np.random.default_rng(0)
        u = self._inside(rng.random((_WALKERS, len(self._kinds))))
        u = (u + u.mean(axis=0)) / 2
        for _ in range(_WALKS):
            u = self._walk(u, u, rng)
        return u

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return values spread about evenly over the polytope, steps aside."""
        u = self._walk(self._walkers[rng.integers(_WALKERS, size=count)], self._walkers, rng)
        return np.asarray(self._low + self._width * u)

    def solve(self, rng: np.random.Generator) -> np.ndarray | None:
        """Return a random corner's values, steps included, by integer programming, or else None."""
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


def _tightened(steps: np.ndarray, weights: np.ndarray, relation: str, room: float) -> tuple[float, bool]:
    """Return the largest weighted sum of steps within some room, and whether it must stay below."""
    if relation == "==" or not steps[weights != 0].all():
        return room, relation == "<"
    sizes = [Fraction(f"{size:.12g}") for size in weights * steps]
    common = math.lcm(*(size.denominator for size in sizes))
    unit = math.gcd(*(int(size * common) for size in sizes)) / common
    return unit * math.floor(room / unit + (-1e-6 if relation == "<" else 1e-6)), False
