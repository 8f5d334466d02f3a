import csv
import io
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from boundwise.cli import run

DATA = Path(__file__).parents[2] / "examples" / "data"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def column(self, name, kind=float):
        return [kind(row[name]) for row in csv.DictReader(io.StringIO(self.out))]


@pytest.fixture
def boundwise(capsys, monkeypatch, tmp_path):
    """Run a command line in this process, in an empty folder. {data} is the examples' folder."""
    monkeypatch.chdir(tmp_path)

    def call(line, content=None, terminal=0):
        if content is not None:
            Path("a.csv").write_text(content, encoding="utf-8")
        monkeypatch.setenv("COLUMNS", str(terminal or 200))
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: bool(terminal))
        status = run([word.replace("{data}", str(DATA)) for word in shlex.split(line)])
        out, err = capsys.readouterr()
        lines = [line for line in err.splitlines(keepends=True) if "compiling" not in line]
        return Outcome(status, out, "".join(lines))

    return call
