"""The short script that a user would write in place of each command: python peers.py JOB ARGUMENT...

Each job imports only what it needs, since the imports are part of its time.
"""

import io
import subprocess
import sys
from pathlib import Path


def table(rows, result="y"):
    """Write the table that both sides read."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(int(rows))
    frame = pd.DataFrame(rng.uniform(-3, 3, (int(rows), 4)), columns=[*"abcd"])
    frame[result] = (frame.a - 1) ** 2 + np.sin(2 * frame.b) + frame.c / 2 + rng.normal(0, 0.3, len(frame))
    frame.round(5).to_csv("table.csv", index=False)


def decay(rows):
    """Write a table of one exponential decay."""
    import numpy as np
    import pandas as pd

    a = np.linspace(0, 3, int(rows))
    y = 5 * np.exp(-0.7 * a) + 1 + np.random.default_rng(0).normal(0, 0.02, len(a))
    pd.DataFrame({"a": a, "decay": y}).round(5).to_csv("table.csv", index=False)


def curve(table):
    import numpy as np
    import pandas as pd
    from scipy.optimize import curve_fit

    frame = pd.read_csv(table).dropna()
    print(curve_fit(lambda a, p, k, q: p * np.exp(-k * a) + q, frame.a, frame.decay))


def _powers(X):
    import numpy as np

    x = X.to_numpy()
    return np.hstack([x, x * x, x * x * x])


def fit(table, saved):
    import joblib
    import pandas as pd
    from sklearn.linear_model import LinearRegression

    X = pd.read_csv(table).dropna()
    y = X.pop("y")
    A = _powers(X)
    model = LinearRegression().fit(A, y)
    print(model.coef_, model.score(A, y))
    joblib.dump(model, saved)


def choose(table):
    import pandas as pd
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer

    X = pd.read_csv(table).dropna()
    y = X.pop("y")
    model = make_pipeline(SplineTransformer(), RidgeCV([1e-4, 1e-2, 1, 100]))
    print(GridSearchCV(model, {"splinetransformer__n_knots": [3, 5, 10, 20]}).fit(X, y).best_params_)


def predict(saved, table):
    import joblib
    import pandas as pd

    X = pd.read_csv(table).drop(columns="y")
    X.assign(prediction=joblib.load(saved).predict(_powers(X))).to_csv(sys.stdout, index=False)


def first_proposal():
    import optuna

    sampler = optuna.samplers.GPSampler(n_startup_trials=5)
    optuna.create_study(sampler=sampler).optimize(lambda trial: trial.suggest_float("x", -1, 1) ** 2, 6)


def study(storage):
    import optuna

    sampler = optuna.samplers.TPESampler(seed=0)
    return optuna.create_study(
        storage=f"sqlite:///{storage}", study_name="s", sampler=sampler, load_if_exists=True
    )


def space():
    from optuna.distributions import FloatDistribution

    return {name: FloatDistribution(-3, 3) for name in "abcd"}


def tune(storage, trials, *program):
    def objective(trial):
        settings = [str(trial.suggest_float(name, -3, 3)) for name in "abcd"]
        return float(subprocess.check_output([*program, *settings]))

    study(storage).optimize(objective, n_trials=int(trials))


def add(storage, table):
    import pandas as pd
    from optuna.trial import create_trial

    rows, distributions = pd.read_csv(table).to_dict("records"), space()
    study(storage).add_trials(
        [create_trial(value=row.pop("y"), params=row, distributions=distributions) for row in rows]
    )


def ask(storage):
    opened = study(storage)
    print([opened.ask(space()).params for _ in range(8)])


def status(storage):
    opened = study(storage)
    print(len(opened.trials), opened.best_trial)


def export(storage):
    study(storage).trials_dataframe().to_csv(sys.stdout)


def write_page(study):
    """Write four of Optuna's pictures as SVG, and a table of the trials."""
    import matplotlib.pyplot as plt
    from optuna.visualization import matplotlib as plot

    page = io.StringIO()
    with plt.rc_context():
        plot.plot_optimization_history(study)
        plot.plot_param_importances(study)
        plot.plot_slice(study)
        plot.plot_contour(study, list(study.best_params)[:2])
        for number in plt.get_fignums():
            plt.figure(number).savefig(page, format="svg")
    plt.close("all")
    Path("peer.html").write_text(page.getvalue() + study.trials_dataframe().to_html())


def report(storage):
    write_page(study(storage))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
