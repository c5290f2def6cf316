"""Maximizing the acquisition: random settings, mutations of the best, and then Newton steps."""

from __future__ import annotations

import numpy as np

from ridgewalk.search.pool import Pool
from ridgewalk.search.region import Region
from ridgewalk.space import moves

RANDOM, MUTANTS, REFINED = 200, 200, 100
# This many rows of a list of candidates are scored, which covers all of a short list.
LISTED = 2_000
PARENTS = 4
# A drawn setting is chosen among this many random ones and as many mutations.
OFFERS_PER_DRAW = 8
FIRST_SCALE, SCALES = 0.3, (0.2, 0.05)
# A rule that refuses this many candidates leaves few to choose among, so the rounds are run again.
MANY_REFUSED, EXTRA_PASSES = 100, 3
# The stencil of a Hessian grows with the square of this.
MAX_POLISHED = 12
POLISHES = 3
# The finite-difference step, as a share of the region's spread. It is wide enough that rounding in the score
# does not affect the curvature.
STENCIL = 1e-3
DAMPINGS = np.array([1e-6, 1e-3, 1e-2, 1e-1, 1.0])


def _newton_steps(pool: Pool, row: np.ndarray, columns: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return rows uphill of one, by more or less damped Newton steps from finite differences.

    Finite differences cost one call of the score, and no term of it needs its own derivative.
    """
    p = len(columns)
    axes = np.eye(len(row))[columns] * spread * STENCIL
    axes = moves.project_directions(pool.terms.space, row, axes, pool.terms.fixed)
    first, second = np.nonzero(np.tri(p, k=-1))
    scores = pool.score(row + np.vstack([0 * axes[:1], axes, -axes, axes[first] + axes[second]]))
    centre, up, down, both = np.split(scores, [1, 1 + p, 1 + 2 * p])
    slope, hessian = (up - down) / 2, np.diag(up + down - 2 * centre)
    hessian[first, second] = hessian[second, first] = both - up[first] - up[second] + centre
    free = np.where(slope > 0, row[columns] < 1, row[columns] > 0)
    if not (np.isfinite(hessian).all() and slope[free].any()):
        return row[None]
    curvatures, directions = np.linalg.eigh(hessian[np.ix_(free, free)])
    # Taking curvatures as positive leads uphill from a saddle too.
    curvatures = np.abs(curvatures) + STENCIL * np.abs(slope).max()
    steps = (slope[free] @ directions / (curvatures + DAMPINGS[:, None] * curvatures.max())) @ directions.T
    return np.asarray(row + np.vstack([steps, steps[:2] / 3]) @ axes[free])


def _polish(pool: Pool, region: Region) -> None:
    space = region.space
    for _ in range(POLISHES):
        score, row, _ = pool.entries[0]
        columns = np.flatnonzero(np.isinf(space.sizes) & np.isfinite(row) & ~pool.pinned)
        if not 0 < len(columns) <= MAX_POLISHED or space.table is not None:
            return
        pool.offer(space.snap(np.nan_to_num(_newton_steps(pool, row, columns, region.spread))))
        # A hundredth in the log is 1% of the expected gain.
        if pool.entries[0].score < score + 0.01:
            return


def search(pool: Pool, region: Region, leaders: np.ndarray, rng: np.random.Generator) -> None:
    """Offer the pool ever better rows. `leaders` are the codes of the best results."""
    pool.offer(np.vstack([region.sample(RANDOM, rng), region.mutate(leaders, MUTANTS, FIRST_SCALE, rng)]))
    space = region.space
    if space.candidates is not None:
        rows = moves.scatter(space, region.sample(LISTED, rng), rng)
        whole = space.enumerate(LISTED)
        pool.offer(rows if whole is None else np.nan_to_num(whole))
    # Most mutations break a sum, or a rule that leaves little room.
    narrow = pool.refused > MANY_REFUSED or space.constraints.summed.any()
    if narrow:
        pool.offer(moves.exchange(space, leaders, MUTANTS, rng))
    pool.fill(rng)
    for scale in SCALES * (1 + EXTRA_PASSES * (pool.refused > MANY_REFUSED)):
        parents = np.array([entry.row for entry in pool.entries[:PARENTS]])
        rows = region.mutate(parents, REFINED, scale, rng)
        pool.offer(
            np.vstack([rows, moves.exchange(space, np.vstack([parents, leaders]), REFINED, rng)])
            if narrow
            else rows
        )
    _polish(pool, region)


def draw(pool: Pool, region: Region, leaders: np.ndarray, rng: np.random.Generator) -> None:
    """Fill the pool with settings that are drawn in proportion to their expected gain.

    The best scores would all lie on one peak. The best after adding Gumbel noise to each log score are a
    sample without replacement (Kirsch et al. 2023).
    """
    score, count = pool.score, max(RANDOM, OFFERS_PER_DRAW * pool.size)
    pool.score = lambda rows: score(rows) + rng.gumbel(size=len(rows))
    pool.offer(np.vstack([region.sample(count, rng), region.mutate(leaders, count, FIRST_SCALE, rng)]))
    pool.fill(rng)
