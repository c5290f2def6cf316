import subprocess
import sys
from importlib.metadata import version

import pytest

import ridgewalk as rw

HEAVY = {"matplotlib", "pandas", "sklearn", "sqlalchemy", "jinja2", "optuna", "scipy.stats", "scipy.optimize"}


@pytest.mark.parametrize(
    "program",
    ["", "rw.minimize(lambda p: p['x'] ** 2, {'x': rw.Real(-1, 2)}, trials=15)"],
    ids=["import", "tune"],
)
def test_no_heavy_library_loads(program):
    script = f"import sys\nimport ridgewalk as rw\n{program}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not HEAVY & set(loaded.stdout.split())


@pytest.mark.parametrize("name", rw.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(rw, name).__doc__


def test_the_version_is_the_installed_one():
    assert rw.__version__ == version("ridgewalk")
