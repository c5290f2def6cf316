"""Reading a saved model. This module imports the estimators, so it is apart from `saving`, which they use."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ridgewalk.regression import posterior, text
from ridgewalk.regression.auto.regressor import AutoRegressor
from ridgewalk.regression.bases import Basis
from ridgewalk.regression.basis_regressor import BasisRegressor
from ridgewalk.regression.curve.regressor import CurveRegressor
from ridgewalk.regression.fit import Fit, TableInfo
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.questions.section import probing
from ridgewalk.regression.saving.files import FORMAT, VERSION, setting_kind
from ridgewalk.regression.saving.schema import BASIS, BY_LEVEL, OUTLIERS, POSTERIOR, RESPONSE, TABLE
from ridgewalk.regression.saving.values import FLAG
from ridgewalk.regression.saving.version_1 import migrated
from ridgewalk.regression.solver.solve import solve

MAX_FILE_BYTES = 4_000_000_000
_MODELS = {kind._saved_as: kind for kind in (BasisRegressor, AutoRegressor, CurveRegressor)}


def load_model(path: str | os.PathLike[str]) -> Any:
    """Return the fitted regressor that `save` wrote to a file.

    The model predicts as it did, and keeps its errors, intervals and formula.
    """
    file = Path(path)
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{file} is over {MAX_FILE_BYTES:,} bytes, more than any model. Check the path.")
    try:
        document = orjson.loads(file.read_bytes())
    except ValueError as error:
        raise ValueError(
            f"{file} is not a saved model, or is cut short ({error}). Use a file from save()."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{file} is JSON, but not a saved model. Use a file from save().")
    if document.get("version") not in (1, VERSION):
        raise ValueError(
            f"{file} has format version {document.get('version')!r}, and this release reads versions "
            f"1 to {VERSION}. Upgrade Ridgewalk."
        )
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return _model(migrated(document) if document["version"] == 1 else document)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is damaged ({error!r}). Fit and save the model again.") from error


def _fit(written: dict[str, Any], basis: Basis, table: TableInfo) -> Fit:
    own = POSTERIOR.read(written)
    design, factor, refined = own.design, own.factor, own.refined
    shape = (design.size, len(refined.squares))
    arrays = (refined.high, refined.low, factor.r, factor.z, factor.rest)
    height = min(len(factor.r), design.size)
    if [a.shape for a in arrays] != [shape, shape, (height, shape[0]), (height, shape[1]), shape[1:]]:
        raise ValueError("its arrays do not fit together")
    if not (factor.weight > 0 and refined.squares.min() >= 0):
        raise ValueError("its weights or residuals are impossible")
    return Fit(basis, table, design, factor, own.alpha, solve(factor, design, own.alpha), refined, own.scored)


def _model(document: dict[str, Any]) -> Regressor:
    settings = {key: setting_kind(key).read(value) for key, value in document["settings"].items()}
    model = _MODELS[document["estimator"]](**settings)
    basis, table = BASIS.read(document["basis"]), TABLE.read(document["table"])
    model._result = fit = replace(
        _fit(document["fit"], basis, table),
        response=RESPONSE.read(document["response"]),
        outliers=OUTLIERS.read(document["outliers"]),
        doubtful=OUTLIERS.read(document.get("doubtful", [])),
        precision=BY_LEVEL.read(document.get("stated_noise")),
        reference=None if document["reference"] is None else _fit(document["reference"], basis, table),
    )
    model.n_features_in_ = len(table.columns)
    model.metadata_ = dict(document["metadata"])
    if FLAG.read(document["named"]):
        model.feature_names_in_ = np.array([column.name for column in table.columns], dtype=object)
    # Using each part once turns what is left of any damage into an error now, and not in a later call.
    typical = table.ranges.typical.reshape(1, len(fit.columns))
    with probing():
        posterior.interval(fit, typical, 0.5, fit.typical_row_variance())
        fit.predict(typical)
    text.facts(fit, 0), text.notes(fit), text.formula(fit, 0, "python", None)
    return model
