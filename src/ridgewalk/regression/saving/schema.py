"""Version 2 of the model file. The keys and kinds here are the format: to change one needs a new version."""

from types import SimpleNamespace

from ridgewalk.regression import bases
from ridgewalk.regression.bases.base import Diagonalized
from ridgewalk.regression.bases.damped import Damped
from ridgewalk.regression.bases.fourier import FourierTerm
from ridgewalk.regression.bases.functions import FunctionTerm
from ridgewalk.regression.bases.gaussian import RBFTerm, Whitened
from ridgewalk.regression.bases.interaction import ProductTerm
from ridgewalk.regression.bases.law_term import Alternative, LawTerm
from ridgewalk.regression.bases.linear import ContrastTerm, LinearTerm
from ridgewalk.regression.bases.polynomial import MAX_DEGREE, PolynomialTerm
from ridgewalk.regression.bases.shapes import ShapeTerm
from ridgewalk.regression.bases.spline import SplineTerm
from ridgewalk.regression.columns import MAX_CATEGORIES, Column
from ridgewalk.regression.data import Ranges
from ridgewalk.regression.design import MAX_FUNCTIONS, Design
from ridgewalk.regression.fit import Scores, TableInfo
from ridgewalk.regression.law import FormulaLaw
from ridgewalk.regression.response import Response, VarianceFunction
from ridgewalk.regression.saving.values import (
    FLAG,
    FUNCTION,
    LABEL,
    NUMBER,
    SETTING,
    SIZE,
    TEXT,
    Kind,
    array,
    each,
    one_of,
    optional,
    record,
    union,
    whole,
)
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.refine import Refined

_VECTOR, _MATRIX, _INDICES = array(1), array(2), array(1, int)
_ERRORS = optional(array(1, finite=False))


def _basis(own: type, *settings: str) -> Kind:
    return record(own, **dict.fromkeys((*settings, "columns", "strength", "reach"), SETTING))


_ANY_BASIS = Kind(lambda basis: BASIS.write(basis), lambda written: BASIS.read(written))
BASIS: Kind = union(
    linear=_basis(bases.Linear),
    polynomial=_basis(bases.Polynomial, "degree", "interactions", "damping"),
    spline=_basis(bases.Spline, "knots", "monotone", "slope_penalty", "bend"),
    fourier=_basis(bases.Fourier, "harmonics", "period", "drift", "nyquist"),
    gaussian=_basis(bases.Gaussian, "centers", "width", "bend", "tail"),
    functions=_basis(bases.Functions, "functions"),
    interaction=_basis(bases.Interaction),
    step=_basis(bases.Step, "center", "width"),
    peak=_basis(bases.Peak, "center", "width", "power"),
    power_law=_basis(bases.PowerLaw, "center", "width", "power", "ceiling"),
    sum=record(bases.Sum, parts=("bases", each(_ANY_BASIS))),
)

_COLUMNS = each(
    record(
        Column,
        name=TEXT,
        kind=one_of("number", "date", "duration", "category"),
        labels=("categories", each(LABEL)),
        zone=optional(TEXT),
        number=("label", optional(whole(-(2**63)))),
    )
)

_INNER = Kind(lambda term: _TERM.write(term), lambda written: _TERM.read(written))
_TERM: Kind = union(
    lines=record(LinearTerm, columns=_INDICES, origin=_VECTOR, scale=_VECTOR),
    contrasts=record(
        ContrastTerm, column=whole(), labels=("count", whole(1, MAX_CATEGORIES)), has_reference=FLAG
    ),
    chebyshev=record(
        PolynomialTerm,
        columns=_INDICES,
        middle=_VECTOR,
        half_range=("half", _VECTOR),
        degree=whole(1, MAX_DEGREE),
        interactions=("crossed", FLAG),
        through_zero=FLAG,
        damping=SIZE,
    ),
    natural_spline=record(
        SplineTerm,
        column=whole(),
        knots=_VECTOR,
        heights=_MATRIX,
        penalty=("roughness", _VECTOR),
        origin=NUMBER,
        bend=SIZE,
    ),
    harmonics=record(
        FourierTerm,
        column=whole(),
        period=SIZE,
        harmonics=whole(1, MAX_FUNCTIONS),
        origin=NUMBER,
        middle=NUMBER,
        half_range=("half", SIZE),
        crest=optional(NUMBER),
    ),
    radial=record(
        RBFTerm,
        columns=_INDICES,
        categorical=array(1, bool),
        origin=_VECTOR,
        bend=_VECTOR,
        width=_VECTOR,
        centers=_MATRIX,
        tail=SIZE,
    ),
    functions=record(FunctionTerm, columns=_INDICES, functions=each(FUNCTION)),
    product=record(
        ProductTerm,
        columns=_INDICES,
        labels=("levels", _INDICES),
        middle=_VECTOR,
        half_range=("half", _VECTOR),
    ),
    shape=record(ShapeTerm, column=whole(), shape=_ANY_BASIS),
    whitened=record(Whitened, of=("inner", _INNER), mix=_MATRIX),
    combined=record(
        Diagonalized, of=("inner", _INNER), mix=_MATRIX, conversion=_MATRIX, penalty=("strengths", _VECTOR)
    ),
    law=record(
        LawTerm,
        law=record(
            FormulaLaw,
            formula=("text", TEXT),
            parameters=each(TEXT),
            inputs=each(TEXT),
            positions=("used", each(whole())),
            columns=_COLUMNS,
        ),
        values=("theta", _VECTOR),
        bounds=array(2, finite=False),
        log=FLAG,
        total_squares=("total", SIZE),
        converged=FLAG,
        rivals=("alternatives", each(record(Alternative, values=("theta", _VECTOR), squares=SIZE))),
    ),
    damped=record(
        Damped,
        of=("inner", _INNER),
        columns=_INDICES,
        low=array(1, finite=False),
        high=array(1, finite=False),
        reach=_VECTOR,
    ),
)

TABLE = record(
    TableInfo,
    columns=_COLUMNS,
    ranges=record(Ranges, low=_VECTOR, high=_VECTOR, typical=_VECTOR),
    targets=optional(each(TEXT)),
    flat=FLAG,
    yerr=("absolute", FLAG),
)

BY_LEVEL = optional(record(VarianceFunction, levels=_VECTOR, spreads=_VECTOR))
RESPONSE = record(
    Response, log=FLAG, shift=NUMBER, nonnegative=FLAG, noise=("variance", BY_LEVEL), calibration=BY_LEVEL
)

_SCORES = record(
    Scores,
    rmse=_ERRORS,
    loo_rmse=_ERRORS,
    refitted=FLAG,
    alphas=_ERRORS,
    alpha_errors=_ERRORS,
    tuned=one_of("alpha", "terms", None),
    observations=optional(whole()),
    optimism=SIZE,
)
# The fields of a Fit that fix its posterior. The solution follows from them.
POSTERIOR = record(
    SimpleNamespace,
    design=record(
        Design,
        terms=("entries", each(_TERM)),
        strengths=each(SIZE),
        intercept=FLAG,
        raw_penalty=("raw", FLAG),
    ),
    alpha=SIZE,
    weights=("refined", record(Refined, high=_MATRIX, low=_MATRIX, residual_squares=("squares", _VECTOR))),
    factor=record(
        Factor,
        r=_MATRIX,
        z=_MATRIX,
        rest=_VECTOR,
        rows=whole(1),
        weight=SIZE,
        inverse_weight=SIZE,
        intercept=FLAG,
        from_gram=FLAG,
    ),
    scores=("scored", _SCORES),
)
OUTLIERS = each(whole())
