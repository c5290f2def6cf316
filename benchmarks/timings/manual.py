"""The rows of the manual's table, by area: each is a feature, its input and its peer."""

from timings.measure import WITHOUT

ROWS = {
    "tuning": [
        ("`ask` and `tell`", "100 trials", "TPESampler"),
        ("`ask` and `tell`", "100 trials", "GPSampler"),
        ("`ask` and `tell`", "10,000 trials", "TPESampler"),
        ("`ask`, two objectives", "100 trials", "GPSampler"),
        ("`ask_batch(8)`", "100 trials", "TPESampler"),
        ("`ask_batch(1000)`", "100 trials", "TPESampler"),
        ("`should_stop`", "100 trials", "MedianPruner"),
        ("`minimize`, pausing", "500 steps", "TPESampler, HyperbandPruner"),
    ],
    "features": [
        ("`constraints`, a mixture", "100 trials", WITHOUT),
        ("`Target`", "100 trials", WITHOUT),
        ("`cost`", "100 trials", WITHOUT),
        ("`candidates`", "1,000,000 rows", WITHOUT),
        ("`descriptors`", "1,000 choices × 1,000", WITHOUT),
        ("`related`", "8 studies, 20 trials", WITHOUT),
        ("`same`, a whole batch", "8 trials after 100", WITHOUT),
    ],
    "analysis": [
        ("`importance`", "1,000 trials", "get_param_importances"),
        ("`importance`", "100 trials, 1,000 parameters", "get_param_importances"),
        ("`advice`", "100 trials", "RegretBoundEvaluator"),
        ("`predict`, 1,000 settings", "100 trials", "GaussianProcessRegressor"),
    ],
    "storage": [
        ("`Study.open`, SQLite", "1,000 trials", "Optuna"),
        ("A trial in SQLite, by the clock", "1,000 trials", "Optuna"),
    ],
    "regression": [
        ("`fit`, least squares", "1,000,000 × 50", "LinearRegression"),
        ("`fit`, ridge", "1,000,000 × 50", "Ridge"),
        ("`fit`, ridge", "200 × 5,000", "Ridge"),
        ("`AutoRegressor`", "2,000 × 5", "pyGAM"),
    ],
    "curves": [
        ("`CurveRegressor`, no start", "100 rows", "lmfit, its own guess"),
        ("`CurveRegressor`, a start", "1,000,000 rows", "curve_fit"),
        ("`inverse`, a formula", "100 readings", ""),
        ("`derivative`, a formula", "100,000 points", ""),
        ("`integral`, a formula", "", ""),
        ("`peak`, a formula", "", ""),
    ],
    "integrations": [
        ("`SearchCV`, 30 of 300 candidates", "1,000 rows", "RandomizedSearchCV"),
        ("`SearchCV`, to an equal score", "1,000 rows", "RandomizedSearchCV"),
    ],
    "pictures": [("`plot.contour`", "100 trials", "Optuna")],
    "tables": [("Five columns of numbers", "1,000,000 rows", "pandas")],
    "commands": [
        ("`import ridgewalk`", "", "import optuna"),
        ("`ridgewalk fit`", "100,000 rows", "GridSearchCV, splines"),
        ("`ridgewalk fit --model`", "100 rows", "pandas, curve_fit"),
        ("`ridgewalk tune`", "30 trials", "Optuna"),
        ("`ridgewalk ask`, a plate of blends", "100 trials", WITHOUT),
    ],
}
