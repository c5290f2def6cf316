"""A fit as text: its formula, its summary, and its table in a notebook."""

import html
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import chdtrc

from ridgewalk.regression.fit import Fit
from ridgewalk.regression.posterior import term_test
from ridgewalk.regression.settings import require
from ridgewalk.regression.syntax import ExcelSyntax, PythonSyntax, Syntax

_EXCEL_LIMIT = 8_192
_MOST_ROWS_SHOWN = 60
_LONGEST_BASIS = 100  # The limit in characters. For a longer basis, the table of terms says more.
_MOST_OUTLIERS_NAMED = 20
_UNITS = {"date": "days since 1970-01-01 00:00", "duration": "days"}


def formula(fit: Fit, target: int, style: str, names: Sequence[str] | None) -> str:
    """Return an expression that evaluates to the prediction of one target."""
    require(style in ("python", "excel"), "style", style, '"python" or "excel"')
    columns = fit.table.columns
    if names is not None and (isinstance(names, str) or len(names) != len(columns)):
        raise ValueError(f"names must be a list with one name for each of the {len(columns)} columns.")
    syntax = (PythonSyntax if style == "python" else ExcelSyntax)(columns, names and list(names))
    weights = fit.refined.high[:, target]
    constant, terms = weights[0] if fit.design.intercept else 0.0, []
    for term, span in fit.design.spans:
        offset, pieces = term.write(weights[span], fit.design.spelling(term, syntax))
        constant += offset
        terms += pieces
    text = syntax.total(constant, terms)
    if fit.response.log and not fit.law_term:
        text = syntax.call("exp", text)
    elif fit.response.nonnegative:
        text = syntax.call("maximum", f"{text},0")
    if style == "python":
        notes = _date_notes(fit, syntax.variables)
        return f"{text}  # {'; '.join(notes)}" if notes else text
    if len(text) >= _EXCEL_LIMIT:
        warnings.warn(
            f"The formula has {len(text):,} characters, and a cell in Excel holds {_EXCEL_LIMIT:,}. "
            "Fit a smaller basis, or split the sum over several cells.",
            stacklevel=3,
        )
    return f"={text}"


def _date_notes(fit: Fit, names: Sequence[str]) -> list[str]:
    return [
        f"{name} is in {_UNITS[column.kind]}{' UTC' if column.zone else ''}"
        for name, column in zip(names, fit.table.columns, strict=True)
        if column.kind in _UNITS
    ]


def _listed(items: Sequence[object], most: int) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def identifiability_warnings(fit: Fit) -> list[str]:
    """Say which functions, parameters or solutions the data cannot tell apart."""
    if (term := fit.law_term) is None:
        return [_collinearity(fit)] if fit.solution.undetermined else []
    found = []
    if names := [name for name, mixed in zip(term.law.parameters, fit.confounded, strict=True) if mixed]:
        listed = _printable(_listed(names, 12))
        what = f"tell the parameters {listed} apart" if names[1:] else f"fix the parameter {listed}"
        found.append(
            f"The data cannot {what}: far other values fit as well. Write a number in place of "
            "one, simplify the model, or measure over a wider range."
        )
    elif not term.converged:
        found.append("The fit did not converge, so its errors may be wrong. Give start or bounds.")
    for other in () if names else term.alternatives:
        pairs = zip(term.law.parameters, other.theta, strict=True)
        found.append(
            f"Another solution fits as well, with a sum of squares of {other.squares:.6g} against "
            f"{fit.refined.squares[0]:.6g}: {_printable(', '.join(f'{k} = {v:.6g}' for k, v in pairs))}. "
            "Choose between them with bounds or a start."
        )
    return found


def _collinearity(fit: Fit) -> str:
    rows, size = fit.factor.rows, fit.design.size
    too_few = f"{rows:,} rows cannot fix {size:,} coefficients"
    cause = too_few if rows < size else "Columns are collinear or constant"
    if fit.rank == rows and size > _MOST_ROWS_SHOWN:
        # No column is to blame, and finding the few that may be fixed would cost more than the fit.
        listed = "those whose stderr_ is NaN"
    else:
        listed = _listed([fit.labels[i] for i in np.flatnonzero(np.isnan(fit.unit_errors)) if i], 12)
    return (
        f"{cause} (rank {fit.rank:,} of {size:,}): {_printable(listed)}. Their coefficients are the "
        "minimum-norm answer and have no standard errors. "
        f"Drop the redundant ones{'' if fit.alpha else ', or set alpha'}."
    )


def facts(fit: Fit, target: int) -> list[tuple[str, str]]:
    squares, total = fit.refined.squares[target], fit.factor.total[target]
    rows = [("Basis", repr(fit.basis))] if len(repr(fit.basis)) <= _LONGEST_BASIS else []
    if term := fit.law_term:
        rows, total = [("Model", term.law.text)], term.total
    rows.append(("Rows", f"{fit.factor.rows:,}"))
    for head, places in ("Outliers set aside", fit.outliers), ("Kept, but may be errors", fit.doubtful):
        if places:
            rows.append((head, f"{_listed(places, _MOST_OUTLIERS_NAMED)} (rows, counting from 0)"))
    if fit.alpha:
        if fit.scores.tuned != "terms":
            rows.append(("alpha", f"{fit.alpha:.4g} ({'raw' if fit.design.raw else 'scaled'} penalty)"))
        rows.append(("Effective coefficients", f"{fit.effective_size:.1f} of {fit.design.size:,}"))
    weighted = ", weighted by 1 / yerr²" * fit.table.absolute
    if np.isfinite(fit.rmse[target]):
        rows.append(("RMSE", f"{fit.rmse[target]:.6g}{weighted}"))
    if fit.scored.loo_rmse is not None and np.isfinite(loo_rmse := fit.scored.loo_rmse[target]):
        refitted = ", choosing the model again for each row" * fit.scored.refitted
        rows.append(("Leave-one-out RMSE", f"{loo_rmse:.6g}{weighted}{refitted}"))
    if total > 0:
        rows.append(("R²" if fit.design.intercept or term else "R² about zero", f"{1 - squares / total:.6f}"))
    if fit.table.absolute:
        chance = f", p = {chdtrc(fit.dof, squares):.3g}" if fit.dof else ""
        rows.append(("χ²", f"{squares:.6g} on {fit.dof:.6g} degrees of freedom{chance}"))
    else:
        rows.append(("Noise (sigma)", f"{fit.sigma[target]:.6g} on {fit.dof:.6g} degrees of freedom"))
    return rows


def _term_rows(fit: Fit, target: int) -> list[list[str]]:
    rows, syntax = [["term", "edf", "F", "p"]], Syntax(fit.table.columns)
    for term, span in () if fit.law_term else fit.design.spans[:_MOST_ROWS_SHOWN]:
        edf, f, p = term_test(fit, span, target)
        test = [f"{f:.4g}", f"{p:.2g}"] if np.isfinite(f) else ["", ""]
        rows.append([term.title(syntax), f"{edf:.2f}", *test])
    return rows


def _readable(fit: Fit) -> list[int]:
    """Return the places of the coefficients that mean something one by one."""
    smooth = [term.unmixed.smooth for term in fit.design.terms for _ in range(term.size)]
    return [i for i, hidden in enumerate([not fit.design.intercept, *smooth]) if not hidden]


def _tables(fit: Fit, target: int) -> list[list[list[str]]]:
    return [rows for rows in (_term_rows(fit, target), _coefficient_rows(fit, target)) if len(rows) > 1]


def _coefficient_rows(fit: Fit, target: int) -> list[list[str]]:
    heads = ["parameter", "value"] if fit.law_term else ["function", "coefficient"]
    rows = [[*heads, "posterior sd" if fit.alpha else "std. error", "95% low", "95% high"]]
    figures = np.array([fit.coefficients, fit.stderr, *fit.coefficient_intervals(0.95)])[..., target]
    for i in _readable(fit)[:_MOST_ROWS_SHOWN]:
        value, error, low, high = figures[:, i]
        spread = [f"{error:.4g}", f"{low:.7g}", f"{high:.7g}"] if np.isfinite(error) else ["unknown", "", ""]
        rows.append([fit.labels[i], f"{value:.10g}", *spread])
    return rows


def _response_notes(fit: Fit) -> list[str]:
    response, notes = fit.response, []
    if response.log:
        notes.append(
            f"{'R²' if fit.law_term else 'The coefficients, R²'} and sigma describe the logarithm of y. "
            "RMSEs and predictions are in the "
            f"units of y, and a prediction is its {'mean' if response.shift else 'median'}."
        )
    if response.nonnegative:
        notes.append("y is never negative, so predictions and intervals stop at zero.")
    if function := response.variance:
        ends = response.to_user(function.levels[[0, -1]])
        notes.append(
            f"The noise depends on the level: it is {function.spreads[0]:.2g} sigma where y is near "
            f"{ends[0]:.4g}, and {function.spreads[-1]:.2g} sigma near {ends[1]:.4g}. "
            "The rows and R² are weighted to match."
        )
    return notes


def notes(fit: Fit) -> list[str]:
    lines = [f"{note}." for note in _date_notes(fit, [column.name for column in fit.table.columns])]
    lines += _response_notes(fit)
    if fit.law_term and (held := fit.law_term.at_bounds):
        lines.append(f"At a bound: {', '.join(held)}. Intervals stop at the bounds.")
    if damped := sorted({j for entry in fit.design.damping.values() for j in entry.columns}):
        names = [fit.table.columns[j].name for j in damped]
        lines.append(f"Beyond the data, the trend is damped and levels off in {_listed(names, 12)}.")
    if hidden := fit.design.size - len(_readable(fit)[:_MOST_ROWS_SHOWN]):
        lines.append(f"{hidden:,} more coefficients are in coef_.")
    if fit.scores.tuned == "terms" and fit.design.terms:
        lines.append("The terms were chosen from these rows, so their p-values are too small.")
    if fit.alpha:
        lines.append("Under a penalty, the errors are posterior standard deviations.")
    if fit.table.absolute:
        lines.append("The errors follow from yerr, and are not rescaled by χ².")
    elif np.isnan(fit.sigma).any():
        lines.append(
            "No rows are left over to measure the noise, so the error is unknown and there are no error bars."
        )
    return lines + identifiability_warnings(fit)


def _titles(fit: Fit) -> list[str]:
    names = fit.table.targets or (["y"] if fit.targets == 1 else [f"y{k}" for k in range(fit.targets)])
    return [f"Fit of {name}" for name in names]


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _aligned(rows: Sequence[Sequence[str]], align: Callable[[str, int], str]) -> list[str]:
    """Return a table as lines. Its first column is flush left, and `align` pads the others."""
    rows = [list(map(_printable, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([head.ljust(first), *map(align, cells, widths)]).rstrip() for head, *cells in rows]


def summary(fit: Fit) -> str:
    sections = []
    for target, title in enumerate(_titles(fit)):
        sections.append([_printable(title), *_aligned(facts(fit, target), str.ljust)])
        sections += [_aligned(rows, str.rjust) for rows in _tables(fit, target)]
    sections.append(list(map(_printable, notes(fit))))
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _html_rows(rows: Sequence[Sequence[str]], tag: str) -> str:
    cells = ("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) for row in rows)
    return "".join(f"<tr>{row}</tr>" for row in cells)


def summary_html(fit: Fit) -> str:
    parts = []
    for target, title in enumerate(_titles(fit)):
        caption = f"<caption>{html.escape(title)}</caption>"
        parts.append(f"<table>{caption}{_html_rows(facts(fit, target), 'td')}</table>")
        for header, *rows in _tables(fit, target):
            parts.append(f"<table>{_html_rows([header], 'th')}{_html_rows(rows, 'td')}</table>")
    parts += [f"<p>{html.escape(note)}</p>" for note in notes(fit)]
    # These classes keep MathJax from reading a $ in a column's name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
