"""Each picture, drawn and saved as PNG, and the report, beside those of Optuna and scikit-learn."""

import io
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from optuna.visualization import matplotlib as optuna_plot
from sklearn.datasets import make_friedman1
from sklearn.inspection import PartialDependenceDisplay
from sklearn.linear_model import Ridge
from sklearn.metrics import PredictionErrorDisplay
from sklearn.model_selection import ValidationCurveDisplay
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

import ridgewalk as rw
from timings import peers
from timings.measure import Case, Job
from timings.studies import NAMES, PLAIN, SIZES, TRADE_OFF

PAIR = NAMES[:2]
OF_A_STUDY = {
    "progress": (rw.plot.progress, optuna_plot.plot_optimization_history),
    "importance": (rw.plot.importance, optuna_plot.plot_param_importances),
    "slices": (rw.plot.slices, optuna_plot.plot_slice),
    "contour": (lambda study: rw.plot.contour(study, *PAIR), partial(optuna_plot.plot_contour, params=PAIR)),
    "pareto": (rw.plot.pareto, optuna_plot.plot_pareto_front),
}


@plt.rc_context()  # Optuna changes the style for good.
def _saved(draw, *args):
    draw(*args)
    plt.savefig(io.BytesIO(), format="png")
    plt.close("all")


def _of_a_study(count):
    def case(feature, problem, ours, theirs):
        peer = Job(theirs, partial(problem.theirs, count))
        return Case(feature, f"{count:,} trials", Job(ours, partial(problem.ours, count)), {"Optuna": peer})

    for name, draws in OF_A_STUDY.items():
        problem = TRADE_OFF if name == "pareto" else PLAIN
        yield case(f"`plot.{name}`", problem, *(partial(_saved, draw) for draw in draws))
    yield case("`write_report`", PLAIN, partial(rw.write_report, path="ours.html"), peers.write_page)


def _of_a_model(rows):
    X, y = make_friedman1(rows, 5, noise=1, random_state=0)
    model = rw.BasisRegressor(rw.Spline(7), alpha=np.logspace(-6, 2, 9).tolist()).fit(X, y)
    peer = make_pipeline(SplineTransformer(), Ridge()).fit(X, y)
    errors = partial(PredictionErrorDisplay.from_estimator, peer, X, y, subsample=None)
    draws = {
        "`plot.fit`": (lambda: rw.plot.fit(model, X, y), partial(errors, kind="actual_vs_predicted")),
        "`plot.residuals`": (lambda: rw.plot.residuals(model, X, y), errors),
        "`plot.effects`": (
            lambda: rw.plot.effects(model),
            lambda: PartialDependenceDisplay.from_estimator(peer, X[:1000], range(5)),
        ),
        "`plot.alpha_path`, with the fit": (
            lambda: rw.plot.alpha_path(model.fit(X, y)),
            lambda: ValidationCurveDisplay.from_estimator(
                peer, X, y, param_name="ridge__alpha", param_range=model.alphas_
            ),
        ),
    }
    for feature, (ours, theirs) in draws.items():
        yield Case(
            feature, f"{rows:,} rows", partial(_saved, ours), {"scikit-learn": partial(_saved, theirs)}
        )


def cases():
    for count in SIZES:
        yield from _of_a_study(count)
    for rows in (100, 100_000):
        yield from _of_a_model(rows)
