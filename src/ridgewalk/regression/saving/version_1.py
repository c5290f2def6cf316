"""Converting a model file of version 1, whose records are named after old classes, to version 2."""

from typing import Any

import numpy as np

from ridgewalk.regression.saving.values import SETTING, write_array

# The new kind of each old record, and the keys that it has gained.
_BASIS = {"reach": None}
_KINDS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name.lower(), _BASIS) for name in ("Linear", "Polynomial", "Functions", "Interaction", "Sum")},
    "Fourier": ("fourier", _BASIS | {"nyquist": None}),
    "Spline": ("spline", _BASIS | {"bend": None, "monotone": None}),
    "Gaussian": ("gaussian", _BASIS | {"tail": None}),
    "Column": ("number", {"number": None}),
    "Slopes": ("lines", {}),
    "Levels": ("contrasts", {}),
    "Powers": ("chebyshev", {}),
    "Curve": ("natural_spline", {"origin": 0.0, "bend": 0.0}),
    "Waves": ("harmonics", {"crest": None}),
    "Bumps": ("radial", {"tail": 0.0}),
    "Applied": ("functions", {}),
    "Product": ("product", {}),
    "Mixed": ("combined", {}),
}
_RENAMED = {
    "Sum": {"bases": "parts"},
    "Levels": {"count": "labels"},
    "Powers": {"half": "half_range", "crossed": "interactions"},
    "Curve": {"roughness": "penalty"},
    "Waves": {"half": "half_range"},
    "Bumps": {"labelled": "categorical"},
    "Product": {"levels": "labels", "half": "half_range"},
    "Mixed": {"inner": "of", "strengths": "penalty"},
    "Column": {"categories": "labels"},
    "Frame": {"absolute": "yerr"},
    "Design": {"raw": "raw_penalty"},
    "Refined": {"squares": "residual_squares"},
}


def _converted(value: Any, *, setting: bool = False) -> Any:
    if isinstance(value, list):
        return [_converted(item, setting=setting) for item in value]
    if not isinstance(value, dict):
        return value
    old = value["type"]
    if old == "array":
        dtype = {"float": float, "int": int, "bool": bool}[value["of"]]
        numbers: Any = np.array(value["values"], dtype=dtype).reshape(value["shape"], order=value["order"])
        return SETTING.write(numbers) if setting else write_array(numbers)
    if old == "tuple":
        return _converted(value["values"], setting=setting)
    if old == "float":
        return {"number": value["value"]}
    if old == "function":
        return {"function": value["name"]} if setting else value["name"]
    kind, gained = _KINDS.get(old, (None, {}))
    renamed = _RENAMED.get(old, {})
    own = {renamed.get(key, key): _converted(item, setting="reach" in gained) for key, item in value.items()}
    return {"kind": kind} | gained | own


def _posterior(fit: dict[str, Any], scores: dict[str, Any]) -> dict[str, Any]:
    tuned = "terms" if scores.get("tuned") else "alpha" if scores.get("observations") else None
    absent = dict.fromkeys(["rmse", "loo_rmse", "alphas", "alpha_errors", "observations"])
    scores = absent | scores | {"tuned": tuned, "refitted": False, "optimism": 1.0}
    return fit | {"weights": fit["refined"], "scores": scores}


def _held(term: dict[str, Any], holds: list[dict[str, Any]]) -> dict[str, Any]:
    """Return a term that is constant beyond each of the `holds`, which is damping with a reach of 0."""
    ends = {
        "columns": [hold["column"] for hold in holds],
        "low": [-np.inf if hold["above"] else hold["limit"] for hold in holds],
        "high": [hold["limit"] if hold["above"] else np.inf for hold in holds],
        "reach": [0.0] * len(holds),
    }
    arrays = {key: write_array(np.array(end, float)) for key, end in ends.items()}
    return {"kind": "damped", "of": term, **arrays}


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """Return the same model in version 2. Its "supple" fit becomes the reference, and "rivals" is dropped."""
    fit = {key: _converted(value) for key, value in document["fit"].items() if key != "rivals"}
    if holds := fit.get("holds"):
        fit["design"]["terms"] = [_held(term, holds) for term in fit["design"]["terms"]]
    settings = {key: _converted(value, setting=True) for key, value in document["settings"].items()}
    return {
        "estimator": {"BasisRegressor": "basis", "AutoRegressor": "auto"}[document["model"]],
        "settings": settings,
        "metadata": document.get("metadata", {}),
        "named": document["named"],
        "table": fit["frame"],
        "basis": fit["basis"],
        "response": {"log": False, "shift": 0.0, "nonnegative": False, "noise": None, "calibration": None},
        "outliers": [],
        "fit": _posterior(fit, fit["scores"]),
        "reference": _posterior(fit["supple"], {}) if fit.get("supple") else None,
    }
