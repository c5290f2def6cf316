"""Write a model to a file, and read one back."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ridgewalk.regression import posterior, text
from ridgewalk.regression.auto import AutoRegressor
from ridgewalk.regression.bases import Basis
from ridgewalk.regression.basis_regressor import BasisRegressor
from ridgewalk.regression.curve.regressor import CurveRegressor
from ridgewalk.regression.fit import Fit, Frame
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.questions.section import probing
from ridgewalk.regression.saving.schema import BASIS, BY_LEVEL, OUTLIERS, POSTERIOR, RESPONSE, TABLE
from ridgewalk.regression.saving.values import FLAG, SETTING, Kind, optional
from ridgewalk.regression.saving.version_1 import migrated
from ridgewalk.regression.solver.solve import solve

FORMAT = "ridgewalk-model"
VERSION = 2
MAX_FILE_BYTES = 4_000_000_000

_MODELS: dict[str, type[Regressor]] = {
    "basis": BasisRegressor,
    "auto": AutoRegressor,
    "curve": CurveRegressor,
}


def _setting(key: str) -> Kind:
    return optional(BASIS) if key == "basis" else SETTING


def save_model(model: Regressor, path: str | os.PathLike[str], metadata: dict[str, Any]) -> None:
    fit = model._fit
    name = next(name for name, kind in _MODELS.items() if isinstance(model, kind))
    settings = {key: vars(model)[key] for key in _MODELS[name]._get_param_names()}
    if fit.tangent and callable(settings["model"]):
        text.formula(fit, 0, "python", None)  # It refuses a function that could not be traced.
        settings["model"] = fit.tangent.law.text
    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": name,
        "settings": {key: _setting(key).write(value) for key, value in settings.items()},
        "metadata": dict(metadata),
        "named": hasattr(model, "feature_names_in_"),
        "table": TABLE.write(fit.frame),
        "basis": BASIS.write(fit.basis),
        "response": RESPONSE.write(fit.response),
        "outliers": OUTLIERS.write(fit.outliers),
        "doubtful": OUTLIERS.write(fit.doubtful),
        "stated_noise": BY_LEVEL.write(fit.stated),
        "fit": POSTERIOR.write(fit),
        "reference": optional(POSTERIOR).write(fit.reference),
    }
    content = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    # Writing beside the file and renaming leaves an earlier model whole if the disk fills.
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def load_model(path: str | os.PathLike[str]) -> Any:
    """Return the fitted regressor that `save` wrote to a file.

    The model predicts as it did, and keeps its errors, intervals and formula.
    """
    file = Path(path)
    if file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(
            f"{file} is over {MAX_FILE_BYTES:,} bytes, more than any saved model. Check the path."
        )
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


def _fit(written: dict[str, Any], basis: Basis, frame: Frame) -> Fit:
    own = POSTERIOR.read(written)
    design, factor, refined = own.design, own.factor, own.refined
    shape = (design.size, len(refined.squares))
    arrays = (refined.high, refined.low, factor.r, factor.z, factor.rest)
    height = min(len(factor.r), design.size)
    if [a.shape for a in arrays] != [shape, shape, (height, shape[0]), (height, shape[1]), shape[1:]]:
        raise ValueError("its arrays do not fit together")
    if not (factor.weight > 0 and refined.squares.min() >= 0):
        raise ValueError("its weights or residuals are impossible")
    return Fit(basis, frame, design, factor, own.alpha, solve(factor, design, own.alpha), refined, own.scored)


def _model(document: dict[str, Any]) -> Regressor:
    settings = {key: _setting(key).read(value) for key, value in document["settings"].items()}
    model = _MODELS[document["estimator"]](**settings)
    basis, frame = BASIS.read(document["basis"]), TABLE.read(document["table"])
    model._result = fit = replace(
        _fit(document["fit"], basis, frame),
        response=RESPONSE.read(document["response"]),
        outliers=OUTLIERS.read(document["outliers"]),
        doubtful=OUTLIERS.read(document.get("doubtful", [])),
        stated=BY_LEVEL.read(document.get("stated_noise")),
        reference=None if document["reference"] is None else _fit(document["reference"], basis, frame),
    )
    model.n_features_in_ = len(frame.columns)
    model.metadata_ = dict(document["metadata"])
    if FLAG.read(document["named"]):
        model.feature_names_in_ = np.array([column.name for column in frame.columns], dtype=object)
    # Using each part once turns what is left of any damage into an error now, and not in a later call.
    typical = frame.ranges.typical.reshape(1, len(fit.columns))
    with probing():
        posterior.interval(fit, typical, 0.5, fit.typical_row_variance())
        fit.predict(typical)
    model.summary()
    text.formula(fit, 0, "python", None)
    return model
