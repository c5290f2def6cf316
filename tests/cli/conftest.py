import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from ridgewalk.cli import main


@dataclass
class Output:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in a folder that holds the sample files. It must exit with `code`."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(words, *more, code=0):
        capsys.readouterr()
        returned = main([*words.split(), *map(str, more)])
        output = Output(*capsys.readouterr())
        assert returned == code, output
        assert "Traceback" not in output.err
        assert not re.search(r"np\.(u?int\d+|float\d+|str_)\([-\d']", output.out + output.err)
        assert output.err.count("Error: ") >= (code in (1, 2))
        return output

    return run
