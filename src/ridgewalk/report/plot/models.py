"""Pictures of a fitted model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.report.plot.canvas import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    SKY,
    dots,
    label,
    label_grid,
    legend,
    many_axes,
    name_ticks,
    one_axes,
    picture,
    room,
    star,
)
from ridgewalk.report.plot.scales import log_scale
from ridgewalk.report.text import shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ridgewalk.regression import Column, Regressor

_CURVE_POINTS = 1000  # Enough for a wave that repeats a hundred times.
_BAND_ROWS = 1000
_LOG_AXIS_SHARE = 0.04  # A column gets a log axis if its median is below this share of its maximum.
# The Okabe-Ito palette, and then darker shades. More curves than these could not be told apart.
_LABEL_COLORS = [BLUE, RED, "#009E73", ORANGE, "#CC79A7", SKY, "black", GREY]
_LABEL_COLORS += ["#882255", "#999933", "#332288", "#8C510A"]
_LABEL_MARKERS = "os^Dv<>PXphd"


class _TargetView:
    """One target of a fitted model, with the methods that draw it."""

    def __init__(self, model: Regressor, target: int | str) -> None:
        from ridgewalk.regression import Regressor

        if not isinstance(model, Regressor):
            raise TypeError(
                f"This needs a fitted BasisRegressor or the like, not the {type(model).__name__} given."
            )
        self.model, self.columns = model, model.columns_
        count = np.size(model.intercept_)
        names = model.target_names_ or (["y"] if count == 1 else [f"y{index}" for index in range(count)])
        if target not in names and target not in range(count):
            raise ValueError(f"The model has no target {target!r}. It has {', '.join(map(repr, names))}.")
        self._index = names.index(target) if isinstance(target, str) else target
        self._count, self.name = count, names[self._index]
        # `axis` is the column on the horizontal axis, if any, and `by` a category with a curve per label.
        labelled = [c for c in self.columns if 0 < len(c.categories) <= len(_LABEL_COLORS)]
        numbers = [c for c in self.columns if not c.categories]
        self.by = labelled[0] if len(self.columns) == 2 and labelled and numbers else None
        self.axis = numbers[0] if self.by else self.columns[0] if len(self.columns) == 1 else None

    def coordinates(self, column: Column, X: Any) -> np.ndarray:
        import pandas as pd

        from ridgewalk.regression.frames import as_table

        return _coordinates(column, pd.DataFrame(as_table(X)).iloc[:, self.columns.index(column)])

    def draw_rows(self, ax: Axes, X: Any, x: np.ndarray, y: np.ndarray, name: str, **style: Any) -> None:
        """Draw a dot for each row, in the colour and shape of its label if each label has a curve."""
        if self.by is None:
            dots(ax, x, y, name, **style)
            return
        codes = self.coordinates(self.by, X)
        for code, own in enumerate(self.by.categories):
            rows = codes == code
            dots(ax, x[rows], y[rows], _legend_label(self.by, own), _LABEL_COLORS[code], _LABEL_MARKERS[code])
        dots(ax, x[np.isnan(codes)], y[np.isnan(codes)], "other labels", GREY, "*")

    def select(self, values: Any) -> np.ndarray:
        """Return this target's column of an array that has one for each."""
        return np.asarray(values, dtype=float).reshape(len(values), -1)[:, self._index]

    def predicted_and_observed(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions for X, and the observations."""
        predicted = self.select(self.model.predict(X))
        if y is None or np.shape(y)[:1] != predicted.shape or np.size(y) != len(predicted) * self._count:
            raise ValueError(
                f"X has {len(predicted):,} rows, so y needs as many, with {self._count} in each."
            )
        return predicted, self.select(y)

    def grid(self, column: Column, code: int | None = None) -> Any:
        """Return a grid over one column, with the others at their typical values and `by` at this code."""
        import pandas as pd

        log = _is_logarithmic(column)
        grid = np.geomspace(column.low, column.high, _CURVE_POINTS) if log else column.grid(_CURVE_POINTS)
        held = [c.categories[code] if code is not None and c is self.by else c.typical for c in self.columns]
        table = pd.DataFrame(
            {j: grid if c is column else [held[j]] * len(grid) for j, c in enumerate(self.columns)}
        )
        return table.set_axis(getattr(self.model, "feature_names_in_", table.columns), axis=1)

    def draw_curve(
        self, ax: Axes, column: Column, level: float, *, noise: bool, code: int | None = None
    ) -> None:
        """Draw the fit along a column with its band, and with `noise` the band for new measurements."""
        table, color, hidden = self.grid(column, code), _LABEL_COLORS[code or 0], "_" * bool(code)
        x = _coordinates(column, table.iloc[:, self.columns.index(column)])
        bands: list[tuple[Any, str, float]] = [
            (self.model.confidence_interval, f"{100 * level:g}% for the fit", 0.3)
        ]
        if noise:
            bands.append((self.model.predict_interval, f"{100 * level:g}% for new data", 0.12))
        unordered = column.kind == "category"
        x = x + 0.15 * noise if unordered else x
        ax.plot(
            x,
            self.select(self.model.predict(table)),
            "s" if unordered else "-",
            color=color,
            linewidth=2,
            label=f"{hidden}fit",
            zorder=3,
        )
        for interval, name, alpha in bands:
            low, high = map(self.select, interval(table, level))
            fill = ax.vlines if unordered else ax.fill_between
            if np.isfinite(high - low).any():  # A fit through every point has no band.
                style: dict[str, Any] = {"alpha": alpha, "linewidth": 7 if unordered else 0, "zorder": 2.5}
                fill(x, low, high, color=color, label=hidden + name, **style)
        _format_axes(ax, column, self.name)


def _legend_label(column: Column, value: Any) -> str:
    # The leading space keeps Matplotlib from hiding a name that starts with an underscore.
    return f" {shown(column.name, 14)}: {shown(value, 16)}"


def _is_logarithmic(column: Column) -> bool:
    """Whether half of a positive column's rows would crowd against the left edge of a linear axis."""
    return column.kind == "number" and column.low > 0 and column.typical < _LOG_AXIS_SHARE * column.high


def _coordinates(column: Column, values: Any) -> np.ndarray:
    """Return the axis coordinates of a pandas Series: dates as dates, and everything else as numbers."""
    numbers = column.encode(values)
    if column.kind == "date":
        return np.asarray(np.datetime64(0, "us") + np.rint(numbers * 86_400e6).astype("timedelta64[us]"))
    return np.where(numbers < 0, np.nan, numbers) if column.kind == "category" else numbers


def _format_axes(ax: Axes, column: Column, y: str) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if column.kind == "category":
        name_ticks(ax.xaxis, column.categories)
        ax.set_xlim(-0.5, len(column.categories) - 0.5)
    elif column.kind == "date":
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif _is_logarithmic(column):
        log_scale(ax.xaxis, column.low, column.high)
    unit = "days" if column.kind == "duration" else column.zone
    label(ax, f"{column.name} ({unit})" if unit else column.name, y)


@picture
def fit(
    model: Regressor,
    X: Any = None,
    y: Any = None,
    *,
    yerr: Any = None,
    outliers: Any = (),
    level: float = 0.95,
    target: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the fitted curve with its confidence and prediction bands, over the data if given.

    A model of one column beside a category gets a curve for each of up to 12 labels. Any other model of
    several columns has no one curve, so it gets observed against predicted values.

    Parameters
    ----------
    X, y
        Data to show. A model of several columns needs them.
    yerr
        Error bars for y: one number, or one for each row.
    outliers
        The positions of rows to cross out. Give `model.outliers_` if X and y are the fitted table.
    level
        The probability of the bands.
    target
        Which of several targets to draw, by position or name.
    """
    view = _TargetView(model, target)
    column = view.axis
    if X is None and (column is None or y is not None):
        raise ValueError("Give both X and y. To draw a model of several columns alone, use rw.plot.effects.")
    compared = None if X is None else view.predicted_and_observed(X, y)
    ax = one_axes(ax)
    if compared is not None:
        x, observed = compared[0] if column is None else view.coordinates(column, X), compared[1]
        view.draw_rows(
            ax, X, x, observed, "data", color="black", alpha=max(0.1, min(0.6, 12 / len(x) ** 0.5))
        )
        _cross_out(ax, x, observed, outliers)
        if yerr is not None:
            ax.errorbar(
                x, observed, np.asarray(yerr, dtype=float), fmt="none", ecolor=GREY, elinewidth=1, zorder=1
            )
    if column is None:
        _draw_diagonal(ax, view, X, x, level)
    elif view.by is None:
        view.draw_curve(ax, column, level, noise=True)
    else:
        for code in range(len(view.by.categories)):
            view.draw_curve(ax, column, level, noise=False, code=code)
        if compared is None:
            for curve, own in zip(ax.lines[-len(view.by.categories) :], view.by.categories, strict=True):
                curve.set_label(_legend_label(view.by, own))
    legend(ax)
    return ax


def _cross_out(ax: Axes, x: np.ndarray, y: np.ndarray, outliers: Any) -> None:
    if not np.size(outliers):
        return
    rows = np.ravel(outliers)
    if rows.dtype.kind not in "iu" or not 0 <= rows.min() <= rows.max() < len(y):
        raise ValueError(
            f"outliers must be positions below {len(y):,}, as in model.outliers_, not {outliers!r}."
        )
    ax.plot(x[rows], y[rows], "kx", markersize=11, markeredgewidth=1.5, label="set aside", zorder=4)


def _draw_diagonal(ax: Axes, view: _TargetView, X: Any, predicted: np.ndarray, level: float) -> None:
    from ridgewalk.regression.frames import as_table

    low, high = map(
        view.select, view.model.predict_interval(as_table(X)[:: -(-len(predicted) // _BAND_ROWS)], level)
    )
    ends, half_width = np.array([predicted.min(), predicted.max()]), np.median(high - low) / 2
    ax.plot(ends, ends, color=BLUE, linewidth=2, label="fit")
    name = f"{100 * level:g}% for a typical new row"
    ax.fill_between(
        ends, ends - half_width, ends + half_width, color=BLUE, alpha=0.12, linewidth=0, label=name
    )
    label(ax, f"predicted {view.name}", f"observed {view.name}")


@picture
def residuals(
    model: Regressor, X: Any, y: Any, *, outliers: Any = (), target: int | str = 0, ax: Axes | None = None
) -> Axes:
    """Draw observed minus predicted values, against the column that `fit` draws or else the prediction.

    `outliers` and `target` are as for `fit`.
    """
    view = _TargetView(model, target)
    predicted, observed = view.predicted_and_observed(X, y)
    ax, name = one_axes(ax), f"residual of {shown(view.name, 28)}"
    x = view.coordinates(view.axis, X) if view.axis else predicted
    view.draw_rows(ax, X, x, observed - predicted, "residuals")
    _cross_out(ax, x, observed - predicted, outliers)
    if view.axis:
        _format_axes(ax, view.axis, name)
    else:
        label(ax, f"predicted {view.name}", name)
    ax.axhline(0, color="black", linewidth=1)
    return ax


@picture
def effects(
    model: Regressor,
    columns: str | Sequence[str] | None = None,
    *,
    level: float = 0.95,
    target: int | str = 0,
    ax: Any = None,
) -> Any:
    """Draw the fit along each column, with the others at their median or commonest value.

    The panels share one vertical scale, so that a large effect looks large.

    Parameters
    ----------
    columns
        A name or several. By default those of largest effect: up to 12, or as many as `ax` holds.
    level
        The probability of the bands.
    target
        Which of several targets to draw, by position or name.
    ax
        One Axes or an array of them, which is returned. By default a new array.
    """
    view = _TargetView(model, target)
    known = {column.name: column for column in view.columns}
    if columns is None:
        names = sorted(known, key=lambda name: -np.ptp(view.select(model.predict(view.grid(known[name])))))
    else:
        names = [columns] if isinstance(columns, str) else list(columns)
    if not names or not set(names) <= set(known):
        raise ValueError(f"columns must name some of {', '.join(map(repr, known))}, not {columns!r}.")
    names = room(ax, names, asked=columns is not None)
    drawn, panels = many_axes(ax, len(names))
    for name, panel in zip(names, panels, strict=True):
        view.draw_curve(panel, known[name], level, noise=False)
    limits = np.array([panel.get_ylim() for panel in panels])
    for panel in panels:
        panel.set_ylim(limits.min(), limits.max())
    if ax is None:
        label_grid(panels, view.name)
    legend(panels[0])
    return drawn


@picture
def alpha_path(model: Regressor, *, ax: Axes | None = None) -> Axes:
    """Draw `alpha_errors_` against `alphas_` and mark the choice, after a fit with alpha="auto" or a list."""
    _TargetView(model, 0)
    alphas, errors = model.alphas_, model.alpha_errors_
    if alphas is None or errors is None:
        raise ValueError(
            'This model tried only one penalty. Fit a BasisRegressor with alpha="auto" or a list.'
        )
    order, ax = np.argsort(alphas), one_axes(ax)
    alphas, errors = alphas[order], errors[order]
    ax.plot(alphas, errors, "o-" if len(alphas) <= 20 else "-", color=BLUE, linewidth=2)
    star(ax, model.alpha_, np.interp(model.alpha_, alphas, errors), f"chosen: {model.alpha_:.3g}")
    if alphas[0] > 0:
        ax.set_xscale("log")
    elif alphas[-1] > 0:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(alphas[alphas > 0][0])))
        ax.autoscale(axis="x")
    if np.nanmax(errors) > 20 * np.nanmin(errors) > 0:
        ax.set_yscale("log")
    label(ax, "alpha", "leave-one-out RMSE")
    legend(ax)
    return ax
