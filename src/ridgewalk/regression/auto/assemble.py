"""Converting a candidate to bases, whose penalties at an alpha of 1 equal its priors.

A term whose weights have the prior variance v gets the strength σ² / v. Its trend is damped beyond the data,
over a *reach* that grows with the evidence for its slope.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate, Component
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.bases import Basis, Linear, Polynomial, Spline
from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array, row_squares
from ridgewalk.regression.selection import join

# A trend continues for this many ranges of its column, plus one range for every 15 units of evidence.
_LEAST_REACH, _EVIDENCE_PER_RANGE = 0.5, 15.0
_CLOSE = 1e-4  # A polynomial that leaves much less of y than this is a Taylor series, valid near the data.
_ENDLESS = 10.0  # A trend that would continue for this many ranges is not damped.
_NEGLIGIBLE_SHRINKAGE = 0.2  # A penalty that removes fewer effective degrees of freedom is dropped.


def assemble(
    catalog: Catalog, model: Candidate, scale: float, *, law: bool, log: float
) -> tuple[Basis, float]:
    """Return the basis and alpha, for rows whose weights are `scale` times those of the model's problem.

    `log` is the spread of log y where that is what is fitted, and otherwise zero.
    """
    strengths = {term: scale * term.unit * model.noise / model.variance(term) for term in model.terms}
    lines = {term.columns[0]: term for term in model.of_kind("line") if len(term.columns) == 1}
    degrees = dict.fromkeys(catalog.with_collinear(list(lines)) if law else (), 1)
    degrees |= {term.columns[0]: term.order for term in sorted(model.of_kind("power"), key=lambda t: t.order)}
    splines = {term.columns[0] for term in model.of_kind("spline") if not cast(Spline, term.basis).bend}
    reaches = _reaches(catalog, model, log)

    parts: list[Basis] = []
    for degree, reach in dict.fromkeys((degrees[j], reaches.get(j)) for j in sorted(degrees)):
        own = [j for j in sorted(degrees) if (degrees[j], reaches.get(j)) == (degree, reach)]
        law_part = Polynomial(degree) if degree > 1 else Linear()
        parts.append(replace(law_part, columns=own, strength=0.0, reach=reach))
    for term, strength in strengths.items():
        basis, j = replace(term.basis, strength=strength * (term.kind != "feature")), term.columns[0]
        if term.kind == "power" or (term is lines.get(j) and (j in degrees or j in splines)):
            continue
        if term.kind == "line":
            # A line's scaled penalty goes by the variance under the final weights.
            own = [k for k in term.columns if term is lines.get(k) or k not in lines]
            ratio = _variance(term.values, catalog.weights) / _variance(term.values, model.problem.weights)
            basis = replace(basis, columns=own, strength=strength * ratio)
        elif isinstance(basis, Spline) and j in splines:
            x = catalog.data.column(j)
            variance = _variance(((x - x.min()) / np.ptp(x))[None], catalog.weights)
            basis = replace(basis, slope_penalty=strengths[lines[j]] * variance / strength)
        own = list(basis.pick(catalog.data.columns))
        if term.kind in ("line", "spline", "product") and reaches.keys() & own:
            each = [reaches.get(k, _ENDLESS * float(np.ptp(catalog.data.column(k)))) for k in own]
            basis = replace(basis, reach=each[0] if len(each) == 1 else each)
        parts.append(basis)
    shrunk = [term for term in model.terms if term.kind not in ("line", "power", "feature")]
    shrinkage = sum(len(term) - model.edf(term) for term in shrunk)
    if catalog.absorbed is not None:
        parts.append(Linear(columns=[catalog.absorbed], strength=scale / model.problem.label_variance))
    elif law and shrinkage < _NEGLIGIBLE_SHRINKAGE:
        return join([named(replace(part, strength=1.0), catalog.data) for part in parts]), 0.0
    return join([named(part, catalog.data) for part in parts]), 1.0


def _variance(values: Array, weights: Array) -> float:
    centred = values - np.average(values, axis=1, weights=weights)[:, None]
    return float(np.average(centred**2, axis=1, weights=weights).sum())


def _reaches(catalog: Catalog, model: Candidate, log: float) -> dict[int, float]:
    """Return how far beyond the data the trend goes on, in each column where it is damped.

    If a slope follows an Ornstein-Uhlenbeck process, its forecast decays over a length proportional to the
    squared slope divided by the variance of its change within the data. That ratio is the *evidence*. Plain
    lines are not damped, unless a few rows in a long tail determine them. Higher powers need more evidence.
    """
    weights, reaches = catalog.weights * (model.problem.weights > 0), {}
    mode = model.mode
    variances = model.membership @ (row_squares(mode.root) * mode.scale**2 * model.gram.diagonal())
    squares = np.mean(model.left_out.errors * model.residuals.T, axis=1)
    plain = not (log or model.of_kind("spline", "surface"))

    def size(terms: list[Component]) -> float:
        return _variance(model.effect(terms), weights) / len(model.problem.Y)

    for term in sorted(model.of_kind("line", "power"), key=lambda term: (term.order, -len(term.columns))):
        # The sandwich estimate (HC2) also holds where the outermost rows are the noisiest.
        sandwich = np.sum((term.values * weights) ** 2 @ squares) / weights.sum() ** 2
        posterior = model.noise * variances[model.terms.index(term)] / model.problem.weights.sum()
        splines = [spline for spline in model.of_kind("spline") if spline.columns == term.columns]
        change = max(posterior, sandwich) + size(splines)
        ranges = _LEAST_REACH + size([term]) / change / _EVIDENCE_PER_RANGE
        bent = catalog.bend(term.columns[0])  # Its spline rises only as a power of x.
        # A power, or the exponential of a line, diverges faster as its degree or its rise grows.
        rise = log * float(np.ptp(model.effect([term] if bent else [term, *splines])))
        degree = (1 + (term.order - 1) * min(model.noise / _CLOSE, 1)) * (1 + rise) ** 2
        for j in term.columns:
            reaches[j] = float(ranges * np.ptp(catalog.data.column(j)) / degree)
            even = catalog.data.columns[j].kind == "date" or not catalog.bend(j)
            if (plain and term.order == 1 and even) or ranges > _ENDLESS * max(term.order - 1, 1) ** 2:
                del reaches[j]
    return reaches


def named(part: Basis, data: Data) -> Basis:
    """Return a basis with its columns given by name, or left out if it uses all."""
    picked = part.pick(data.columns)
    names = None if len(picked) == len(data.columns) else [data.columns[j].name for j in picked]
    return replace(part, columns=names)
