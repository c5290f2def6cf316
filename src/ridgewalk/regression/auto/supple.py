"""A suppler model than the chosen one, which carries the band for the true curve.

The choice that predicts best is biased: it smooths away what the data cannot prove. A band about it is
too narrow for such curves or, if widened, too wide for the rest. A fit with room to spare has little
bias, so its own sampling error gives a band that holds for both.
"""

from itertools import combinations

import numpy as np

from ridgewalk.regression.auto.evidence import Candidate
from ridgewalk.regression.auto.search import Search
from ridgewalk.regression.auto.waves import with_overtones
from ridgewalk.regression.rivals import BIAS_SHARE, LOOSENING

# These penalties leave a line nearly free, and a spline about four coefficients more.
_STIFFEST_LINE = 0.1
_STIFFEST_BEND = 0.005  # For each of its functions.
_STIFFEST_SURFACE = 0.005
_MORE_HARMONICS = 2
_MOST_PAIRS = 6
_SPARE_SHARE = 0.5  # Of the rows that the chosen model leaves over, the most that may be used up.


def supple(search: Search, best: Candidate) -> tuple[Candidate, float]:
    """Return `best` with the simple shapes that it lacks and lower penalties.

    The number is the share to allow of the squared bias that those penalties, read as a prior, expect.
    """
    had = {(group.kind, group.columns) for group in best.groups}
    added = [line for line in search.lines.values() if line not in best.groups]
    # A bent trend would swamp the forecast of a wave, so there the rivals speak for it.
    added += [bend for j, bend in search.bends.items() if not {("bend", (j,)), ("wave", (j,))} & had]
    if len(pairs := list(combinations(search.lines, 2))) <= _MOST_PAIRS:
        added += [
            search.product(pair) for pair in pairs if ("product", pair) not in had and search.fits(pair)
        ]
        if search.surface and not best.of_kind("surface").any():
            added.append(search.surface)
    whole = with_overtones(best, _MORE_HARMONICS).plus(added, np.inf)
    stiffest = np.where(whole.of_kind("bend"), _STIFFEST_BEND * whole.sizes, np.inf)
    stiffest[whole.of_kind("line", "labels", "product")] = _STIFFEST_LINE
    stiffest[whole.of_kind("surface")] = _STIFFEST_SURFACE
    room = best.freedom.sum() + _SPARE_SHARE * (best.problem.rows - 1 - best.freedom.sum())
    for ease in 0.5 ** np.arange(12):
        eased = whole.at(np.minimum(whole.penalties / max(LOOSENING * ease, 1), stiffest / ease))
        if eased.freedom.sum() <= room:
            break
    return eased, min(BIAS_SHARE / ease, 1.0)
