"""What the page shows of a study's model: the recommendation, advice, slices and predictions."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.report.page.table import cell, column_id, view
from ridgewalk.report.plot.canvas import MOST_PANELS
from ridgewalk.report.plot.cuts import CONTOUR_POINTS, Cut, Grid, Surface
from ridgewalk.report.plot.scales import ParameterScale
from ridgewalk.report.plot.trials import share_bars
from ridgewalk.report.text import fewest_digits, in_full, shown, without_secrets
from ridgewalk.space import Space
from ridgewalk.study import Study
from ridgewalk.study.view import replicates_of

_MOST_SLICES = 30
# The contours of a saved page share this many cells. Constrained studies get fewer, because projecting a cell
# onto the constraints costs as much as ten predictions.
_SAVED_CELLS, _SAVED_CONSTRAINED_CELLS, _FEWEST_POINTS = 10_000, 1_000, 10


def verdict(study: Study) -> dict[str, Any]:
    """Return the advice, the recommended settings, and the number of a trial with those settings to star."""
    trials, advice = study.trials, study.advice()
    found = {
        "results": sum(trial.state.has_result for trial in trials),
        "keepGoing": advice.keep_going,
        "advice": shown(in_full(str(advice))),
        "pick": None,
        "star": None,
    }
    with suppress(NoResult):
        if study.goal.objective:
            pick, layout = study.recommend(), study.layout
            params = layout.flatten(pick.params) | without_secrets(layout.constants)
            typical = replicates_of(layout.tuned(pick.params), pick.mean, study.trials)
            found["pick"] = {"settings": _cells(params, study), "interval": [pick.mean, pick.low, pick.high]}
            found["star"] = typical[0].number if typical else None
    return found


def _cells(params: Mapping[str, Any], study: Study) -> dict[str, Any]:
    space = study.space
    return {column_id("setting", name): cell(value, space.get(name)) for name, value in params.items()}


def model(study: Study, star: int | None, *, every_pair: bool = False) -> dict[str, Any]:
    """Return the pictures of each outcome's model, keyed by column, or the reason why there are none."""
    found = {}
    for outcome in study.goal.outcomes:
        try:
            pictures = _pictures(study, Surface(study, outcome, star), every_pair)
        except NoResult as lack:
            pictures = {"lack": shown(lack)}
        found[column_id("outcome", outcome)] = pictures
    return found


def _pictures(study: Study, surface: Surface, every_pair: bool) -> dict[str, Any]:
    shares = study.importance(surface.outcome)
    names = surface.varying(shares)
    lines = [surface.line(name) for name in names[:_MOST_SLICES]]
    pairs = surface.pairs(names[:MOST_PANELS])
    cuts = surface.cuts([*lines, *_contour_grids(study, surface, pairs if every_pair else pairs[:1])])
    slices = cuts[: len(lines)]
    return {
        "shares": [(shown(name), *rest) for name, *rest in share_bars(study, shares)],
        "varying": [column_id("setting", name) for name in names],
        "through": surface.star.number,
        "start": _cells(surface.defaults, study),
        "view": view(surface.outcome_scale(slices) if slices else None),
        "slices": [
            {
                **_head(cut),
                "x": cut.places[0],
                "outside": cut.outside(),
                "band": [cut.mean, cut.low, cut.high],
            }
            for cut in slices
        ],
        "contours": [_contour(surface, cut) for cut in cuts[len(lines) :]],
    }


def _contour_grids(study: Study, surface: Surface, pairs: Sequence[tuple[str, str]]) -> Iterator[Grid]:
    """Yield a fine grid for the first pair, which is shown first, and share the cells among the others."""
    cells = (_SAVED_CONSTRAINED_CELLS if study.constraints else _SAVED_CELLS) // len(study.goal.outcomes)
    for index, pair in enumerate(pairs):
        points = max(math.isqrt(cells // len(pairs)), _FEWEST_POINTS) if index else CONTOUR_POINTS
        with suppress(ValueError):  # Two long lists of choices have too many cells.
            yield surface.plane(*pair, min(points, CONTOUR_POINTS))


def _head(cut: Cut) -> dict[str, Any]:
    return {"columns": [column_id("setting", name) for name in cut.names], "through": cut.through.number}


def _contour(surface: Surface, cut: Cut) -> dict[str, Any]:
    drawn = surface.contour(cut)
    levels = drawn.levels.tolist()
    return {
        **_head(cut),
        "x": drawn.x,
        "y": drawn.y,
        "title": drawn.title,
        "levels": [f"{level:.{fewest_digits(levels)}g}" for level in levels],
        # The page changes colour at whole numbers, so each prediction is sent as its position among the
        # levels.
        "shade": np.interp(drawn.mean, levels, range(len(levels))).round(3) if levels else drawn.mean,
        "doubts": drawn.hatch_widths,
        "doubt": np.searchsorted(drawn.hatch_widths, np.nan_to_num(drawn.width)),
        "excess": drawn.excess.round(4) if (drawn.excess > 0).any() else None,
    }


def _named(role: str, names: Sequence[str], column: str) -> str:
    """Return the name that a column's id stands for."""
    for name in names:
        if column_id(role, name) == column:
            return name
    raise ValueError(f"The study has no {role} {column!r}. Load the page again.")


def contour(study: Study, star: int | None, outcome: str, x: str, y: str) -> dict[str, Any]:
    """Return the contour of an outcome over two parameters, each given by its column."""
    surface = Surface(study, _named("outcome", study.goal.outcomes, outcome), star)
    pair = [_named("setting", list(study.space), column) for column in (x, y)]
    return _contour(surface, *surface.cuts([surface.plane(pair[0], pair[1])]))


def prediction(study: Study, places: Mapping[str, float]) -> dict[str, Any]:
    """Return each outcome's prediction at the sliders' positions, which `places` gives by column."""
    space = Space(study.space, study.constraints)
    named = {_named("setting", space.names, column): place for column, place in places.items()}
    params = space.check({n: ParameterScale(space.parameters[n]).value_at(at) for n, at in named.items()})
    predictions = {}
    for outcome in study.goal.outcomes:
        with suppress(NoResult):
            one = study.predict([params], outcome)
            predictions[column_id("outcome", outcome)] = [one.mean[0], one.low[0], one.high[0]]
    broken = [shown(text) for text in space.constraints.broken(params)]
    return {"settings": _cells(params, study), "outcomes": predictions, "broken": broken}
