"""Models as JSON. A file holds numbers and names from fixed lists, and nothing in it is ever run."""

from ridgewalk.regression.saving.files import load_model, save_model

__all__ = ["load_model", "save_model"]
