"""Models as JSON. A file holds numbers and names from fixed lists, and nothing in it is ever run."""

import math
import os
import warnings
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from ridgewalk.regression import bases, text
from ridgewalk.regression.auto import AutoRegressor
from ridgewalk.regression.bases.base import Mixed
from ridgewalk.regression.bases.fourier import Waves
from ridgewalk.regression.bases.functions import NUMPY_FUNCTIONS, Applied, numpy_name
from ridgewalk.regression.bases.gaussian import Bumps
from ridgewalk.regression.bases.interaction import Product
from ridgewalk.regression.bases.linear import Levels, Slopes
from ridgewalk.regression.bases.polynomial import MAX_DEGREE, Powers
from ridgewalk.regression.bases.spline import Curve
from ridgewalk.regression.basis_regressor import BasisRegressor
from ridgewalk.regression.columns import Column, Hold
from ridgewalk.regression.data import Ranges
from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Frame, Rival, Scores, Supple
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.refine import Refined
from ridgewalk.regression.solver.solve import solve

FORMAT = "ridgewalk-model"
VERSION = 1
MAX_FILE_BYTES = 4_000_000_000

_MODELS: dict[str, type[Regressor]] = {"BasisRegressor": BasisRegressor, "AutoRegressor": AutoRegressor}
# The names of these classes and of their fields are the file format: renaming one needs a new version.
_RECORDS: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(bases.Linear, bases.Polynomial, bases.Spline, bases.Fourier, bases.Gaussian),
        *(bases.Functions, bases.Interaction, bases.Sum),
        *(Slopes, Levels, Powers, Curve, Waves, Bumps, Applied, Product, Mixed),
        *(Column, Hold, Ranges, Frame, Design, Factor, Refined, Scores, Rival, Supple),
    )
}
_ARRAY_TYPES = {"float": float, "int": int, "bool": bool}
_STORED = ("basis", "frame", "design", "factor", "alpha", "refined", "scores", "rivals", "supple", "holds")


def save_model(model: Regressor, path: str | os.PathLike[str], metadata: dict[str, Any]) -> None:
    fit = model._fit
    name = next(name for name, kind in _MODELS.items() if isinstance(model, kind))
    document = {
        "format": FORMAT,
        "version": VERSION,
        "model": name,
        "settings": {key: _plain(getattr(model, key)) for key in _MODELS[name]._get_param_names()},
        "metadata": dict(metadata),
        "named": hasattr(model, "feature_names_in_"),
        "fit": {key: _plain(fit.scored if key == "scores" else getattr(fit, key)) for key in _STORED},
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


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        if _RECORDS.get(type(value).__name__) is not type(value):
            raise ValueError(
                f"{type(value).__name__} is not one of Ridgewalk's own bases, so it cannot be saved."
            )
        return {
            "type": type(value).__name__,
            **{f.name: _plain(getattr(value, f.name)) for f in fields(value)},
        }
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        kind = {"f": "float", "b": "bool"}.get(value.dtype.kind, "int")
        # BLAS rounds by the layout in memory, so keeping it keeps predictions the same to the last bit.
        order: Literal["C", "F"] = "F" if value.flags.fnc else "C"
        flat: Array = value.ravel(order).astype(_ARRAY_TYPES[kind], copy=False)
        numbers = (
            flat if np.isfinite(flat).all() else [n if math.isfinite(n) else str(n) for n in flat.tolist()]
        )
        return {"type": "array", "of": kind, "shape": list(value.shape), "order": order, "values": numbers}
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if isinstance(value, tuple):
        return {"type": "tuple", "values": list(map(_plain, value))}
    if callable(value):
        return {"type": "function", "name": numpy_name(value)}
    return value if value is None or isinstance(value, str | int | float) else list(map(_plain, value))


def _revive(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_revive, value))
    if not isinstance(value, dict):
        return value
    kind = value["type"]
    if kind == "array":
        numbers: Array = np.array(value["values"], dtype=_ARRAY_TYPES[value["of"]])
        return numbers.reshape(value["shape"], order=value["order"])
    if kind == "float":
        return float(value["value"])
    if kind == "tuple":
        return tuple(map(_revive, value["values"]))
    if kind == "function":
        return NUMPY_FUNCTIONS[value["name"]]
    record = _RECORDS[kind](**{name: _revive(item) for name, item in value.items() if name != "type"})
    _require_sound(record)
    return record


def _require_sound(record: Any) -> None:
    """Refuse a field of the wrong type, or one whose size could stall the loading."""
    if isinstance(record, bases.Basis):
        record.settings()
        return
    simple = {int: int, float: int | float, bool: bool, str: str, np.typing.NDArray[Any]: np.ndarray}
    for entry in fields(record):
        value = getattr(record, entry.name)
        if not isinstance(value, simple.get(entry.type, object)):  # type: ignore[arg-type]
            raise ValueError(f"{entry.name} is {type(value).__name__}")
        if (
            isinstance(value, np.ndarray | float)
            and not isinstance(record, Scores)
            and not np.isfinite(value).all()
        ):
            raise ValueError(f"{entry.name} is not finite")
    if isinstance(record, Supple) and not (record.alpha >= 0 and 0 < record.bias_share <= 1):
        raise ValueError("the alpha or bias_share of its band is impossible")
    if isinstance(record, Powers) and not 0 < record.degree <= MAX_DEGREE:
        raise ValueError(f"a degree is {record.degree}")


def load_model(path: str | os.PathLike[str]) -> Any:
    """Return the fitted BasisRegressor or AutoRegressor that `save` wrote to a file.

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
    if document.get("version") != VERSION:
        raise ValueError(
            f"{file} has format version {document.get('version')!r}, and this release reads version "
            f"{VERSION}. Upgrade Ridgewalk."
        )
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return _model(document)
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{file} is damaged ({error!r}). Fit and save the model again.") from error


def _model(document: dict[str, Any]) -> Regressor:
    model = _MODELS[document["model"]](**{key: _revive(value) for key, value in document["settings"].items()})
    stored = {"supple": None, "holds": ()} | document["fit"]
    parts = {key: _revive(stored[key]) for key in _STORED}
    design, factor, refined, frame = parts["design"], parts["factor"], parts["refined"], parts["frame"]
    shape = (design.size, len(refined.squares))
    arrays = (refined.high, refined.low, factor.r, factor.z, factor.rest)
    height = min(len(factor.r), design.size)
    if [a.shape for a in arrays] != [shape, shape, (height, shape[0]), (height, shape[1]), shape[1:]]:
        raise ValueError("its arrays do not fit together")
    if not (
        parts["alpha"] >= 0
        and factor.rows > 0
        and factor.weight > 0
        and refined.squares.min() >= 0
        and all(r.share >= 0 and r.weights.shape == (r.design.size, shape[1]) for r in parts["rivals"])
        and isinstance(parts["basis"], bases.Basis)
    ):
        raise ValueError("its alpha, basis, rivals, residuals or count of rows is impossible")
    model._result = fit = Fit(solution=solve(factor, design, parts["alpha"]), **parts)
    model.n_features_in_ = len(frame.columns)
    model.metadata_ = dict(document.get("metadata", {}))
    if document["named"]:
        model.feature_names_in_ = np.array([column.name for column in frame.columns], dtype=object)
    # Using each part once turns what is left of any damage into an error now, and not in a later call.
    fit.band(frame.ranges.typical.reshape(1, len(fit.columns)), 0.5, fit.typical_row_variance())
    design.predict(frame.ranges.typical[None], refined.high)
    model.summary()
    text.formula(fit, 0, "python", None)
    return model
