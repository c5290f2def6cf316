"""`ridgewalk fit`: choosing the estimator from the options, and printing what it found."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import ridgewalk as rw
from ridgewalk.cli.files import MODEL, PICTURE, check_output
from ridgewalk.cli.observations import Observations, read_observations
from ridgewalk.cli.printing import counted, listing, print_json, remark, say
from ridgewalk.cli.reading import Source
from ridgewalk.drafts import drafted
from ridgewalk.tables.numbers import SECONDS

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_IMPLIED_BASES = {"degree": "polynomial", "monotone": "spline", "period": "fourier"}


@dataclass(frozen=True)
class ModelOptions:
    """The options that choose the estimator."""

    model: str | None
    guess: Sequence[str]
    bound: Sequence[str]
    basis: str | None
    degree: int | None
    period: float | None
    monotone: Any
    alpha: str | None
    log_y: bool
    robust: bool

    def estimator(self) -> Any:
        chosen = self._curve() if self.model is not None or self.guess or self.bound else self._linear_model()
        if self.log_y:
            chosen.set_params(transform="log")
        if self.robust and not isinstance(chosen, rw.AutoRegressor):  # AutoRegressor is always robust.
            chosen.set_params(robust=True)
        return chosen

    def _curve(self) -> Any:
        if self.model is None or {self.basis, self.degree, self.period, self.monotone, self.alpha} != {None}:
            raise ValueError(
                "--guess and --bound need --model, and --model takes the place of --basis, --degree, "
                "--period, --monotone and --alpha."
            )
        start = {name: _number(text) for name, text in _assigned("--guess", self.guess, "k=0.5")}
        ranges = {n: read_range("--bound", text) for n, text in _assigned("--bound", self.bound, "k=0:10")}
        return rw.CurveRegressor(self.model, start=start or None, bounds=ranges or None)

    def _linear_model(self) -> Any:
        implied = {base: name for name, base in _IMPLIED_BASES.items() if getattr(self, name) is not None}
        names = [name.strip().lower() for name in self.basis.split("+")] if self.basis else [*implied]
        if names in ([], ["auto"]) and not implied and self.alpha is None:
            return rw.AutoRegressor()
        names = ["polynomial" if name == "poly" else name for name in names or ["linear"]]
        bases: dict[str, Callable[[], Any]] = {
            "linear": rw.Linear,
            "polynomial": lambda: rw.Polynomial("auto" if self.degree is None else self.degree),
            "spline": lambda: rw.Spline(monotone=self.monotone),
            "fourier": lambda: rw.Fourier(period="auto" if self.period is None else self.period),
            "gaussian": rw.Gaussian,
        }
        for name in names:
            if name not in bases:
                raise ValueError(f"There is no basis {name!r}. Use {listing(bases)}, or leave --basis out.")
        for name, option in implied.items():
            if name not in names:
                raise ValueError(
                    f"--{option} belongs to --basis {name}, not to {self.basis}. Drop one of them."
                )
        joined = reduce(operator.add, (bases[name]() for name in names))
        return rw.BasisRegressor(joined, alpha=_penalty(self.alpha))


def _assigned(option: str, given: Sequence[str], example: str) -> list[tuple[str, str]]:
    pairs = [text.rpartition("=") for text in given]
    if not all(name for name, _, _ in pairs) or len({name for name, _, _ in pairs}) < len(pairs):
        raise ValueError(f"Give {option} once for each parameter, as in {option} {example}.")
    return [(name.strip(), value) for name, _, value in pairs]


def _number(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text  # The estimator reports what is wrong with it.


def read_range(option: str, text: str) -> tuple[float, float]:
    """Return the ends of "0:10", with infinity for one that is left out."""
    low, colon, high = text.partition(":")
    ends = _number(low or "-inf"), _number(high or "inf")
    if not (colon and all(isinstance(end, float) for end in ends) and ends[0] < ends[1]):
        raise ValueError(f"{option} takes a range such as 0:10, or 0: for no upper end, not {text!r}.")
    return ends


def _formula_names(model: str | None) -> list[str]:
    """Return the names in a formula, each of which is a column or a parameter."""
    from ridgewalk.regression.law import named_formula, parsed

    return [] if model is None or named_formula(model) else parsed(model).names


def _penalty(alpha: str | None) -> Any:
    if alpha is None or alpha.lower() == "auto":
        return 0.0 if alpha is None else "auto"
    if not (isinstance(value := _number(alpha), float) and 0 <= value < math.inf):
        raise ValueError(f"--alpha takes a number from 0 up, or auto, not {alpha!r}.")
    return value


def fit(
    source: Source,
    options: ModelOptions,
    *,
    style: str,
    plot: Path | None,
    save: Path | None,
    as_json: bool,
    **columns: Any,
) -> None:
    if plot is not None and plot.suffix.lower() not in _PICTURES:
        raise ValueError(f"--plot needs a name that ends in .png, .svg, .pdf or .jpg, not {plot.name!r}.")
    check_output(plot, PICTURE)
    check_output(save, MODEL)
    model, names = options.estimator(), _formula_names(options.model)
    data = read_observations(source, names=names, **columns)
    if options.model is not None and not names and data.X.shape[1] > 1:
        raise ValueError(f"{options.model} takes one input. Choose among {listing(data.X.columns)} with --x.")
    model.fit(data.X, data.y, yerr=data.yerr)
    formula = model.formula(style=style)
    if style == "excel":
        from ridgewalk.cli.excel import for_sheet

        formula = for_sheet(formula, data)
    if plot is not None:
        _draw(model, data, plot)
    if save is not None:
        model.save(save, metadata={"column_units": data.units})
    if as_json:
        print_json(_figures(model, data, formula))
    else:
        _print_fit(model, data)
        say(formula if style == "excel" else f"{data.y.name} = {formula}")
    if style == "excel":
        remark(f"Note: the formula is for the row on line {data.lines[0]}. Paste it there, and fill down.")
    for path in filter(None, (save, plot)):
        remark(f"Wrote {path}.")


def _figures(model: Any, data: Observations, formula: str) -> dict[str, Any]:
    y = data.y.to_numpy()
    return {
        "y": data.y.name,
        "x": list(data.X.columns),
        "rows_used": len(y),
        "rows_dropped": len(data.dropped),
        "y_mean": y.mean(),
        "rmse": model.rmse_,
        "loo_rmse": model.loo_rmse_,
        "sigma": model.sigma_,
        "chi2": model.chi2_,
        "dof": model.dof_,
        "transform": model.transform_,
        "outliers": data.lines[model.outliers_].tolist(),
        "doubtful": data.lines[model.doubtful_].tolist(),
        **(
            {"model": model.model, "params": model.params_, "alternatives": model.alternatives_}
            if isinstance(model, rw.CurveRegressor)
            else {"basis": repr(model.basis_)}
        ),
        "alpha": model.alpha_,
        "formula": formula,
        "intercept": model.intercept_,
        "intercept_stderr": model.intercept_stderr_,
        "terms": model.terms_,
        "coef": model.coef_,
        "stderr": model.stderr_,
        "dropped": data.dropped.records(),
    }


def _print_fit(model: Any, data: Observations) -> None:
    say(f"Used {counted(len(data.y), 'row')}; dropped {len(data.dropped) or 'none'}.")
    for line in data.dropped.describe():
        say(f"  {line}")
    if lines := data.lines[model.outliers_].tolist():
        say(f"Set aside as gross errors: line {listing(lines)}.")
    if lines := data.lines[model.doubtful_].tolist():
        say(f"Kept, but the data cannot tell from gross errors: line {listing(lines)}.")
    for name, unit in data.units["x"].items():
        if unit == SECONDS:  # The cells say 0:10:00, and a rate means nothing without its unit.
            say(f"{name} is in seconds.")
    say(f"\n{model.summary()}\n")


def _draw(model: Any, data: Observations, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 6.4), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=[5, 2])
    rw.plot.fit(model, data.X, data.y, yerr=data.yerr, outliers=model.outliers_, ax=upper)
    rw.plot.residuals(model, data.X, data.y, outliers=model.outliers_, ax=lower)
    upper.set_xlabel("")
    lower.set_ylabel("residual")
    # JPEG is the one format that Matplotlib does not sign by itself.
    signature: Any = {"pil_kwargs": {"comment": "Matplotlib"}} if "jp" in path.suffix.lower() else {}
    with drafted(path, replace=True) as draft:
        figure.savefig(draft, dpi=150, **signature)
