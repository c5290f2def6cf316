"""Writing a model to a file. `regression.loading` reads it back."""

import os
from pathlib import Path
from typing import Any

import orjson

from ridgewalk.drafts import drafted
from ridgewalk.regression import text
from ridgewalk.regression.saving.schema import BASIS, BY_LEVEL, OUTLIERS, POSTERIOR, RESPONSE, TABLE
from ridgewalk.regression.saving.values import SETTING, Kind, optional

FORMAT = "ridgewalk-model"
VERSION = 2


def setting_kind(key: str) -> Kind:
    return optional(BASIS) if key == "basis" else SETTING


def save_model(model: Any, path: str | os.PathLike[str], metadata: dict[str, Any]) -> None:
    fit = model._fit
    # A user's subclass is saved as the estimator that it extends.
    estimator: Any = next(kind for kind in type(model).__mro__ if "_saved_as" in vars(kind))
    settings = {key: vars(model)[key] for key in estimator._get_param_names()}
    if fit.law_term and callable(settings["model"]):
        text.formula(fit, 0, "python", None)  # It refuses a function that could not be traced.
        settings["model"] = fit.law_term.law.text
    document = {
        "format": FORMAT,
        "version": VERSION,
        "estimator": estimator._saved_as,
        "settings": {key: setting_kind(key).write(value) for key, value in settings.items()},
        "metadata": dict(metadata),
        "named": hasattr(model, "feature_names_in_"),
        "table": TABLE.write(fit.table),
        "basis": BASIS.write(fit.basis),
        "response": RESPONSE.write(fit.response),
        "outliers": OUTLIERS.write(fit.outliers),
        "doubtful": OUTLIERS.write(fit.doubtful),
        "stated_noise": BY_LEVEL.write(fit.stated),
        "fit": POSTERIOR.write(fit),
        "reference": optional(POSTERIOR).write(fit.reference),
    }
    content = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
    with drafted(Path(path), replace=True) as draft:
        draft.write_bytes(content)
