"""Awkward installs, signals and damaged input, each in a process of its own.

A test names a function of this file, which the child process runs. Threads, `fork`, pickling and a
CPU without wide registers are in test_inputs.py.
"""

import gzip
import io
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import boundwise as bw

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

MOST_CPU_SECONDS, MOST_BYTES = 60, 2 << 30
KATZ_AT_ZERO = np.sqrt(2 / np.pi)


def start(job, *arguments, **environment):
    return subprocess.Popen(
        [sys.executable, __file__, job.__name__, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    with process:
        try:
            printed = process.communicate(timeout=300)[0]
        finally:
            process.kill()
    assert process.returncode == 0, printed[-2000:]
    return printed


def estimate_at_zero():
    """Says when it is ready, and begins when its input ends."""
    from boundwise._numerics.engine.compiler import on_compile

    on_compile.append(lambda: print("compiling"))
    model = bw.OneSample(se=1.0, within=bw.AtLeast(0))
    print(bw.__file__, flush=True)
    sys.stdin.readline()
    assert model.fit(0.0).estimate() == pytest.approx(KATZ_AT_ZERO, rel=1e-14)


def test_an_install_with_nowhere_to_cache_still_works(tmp_path):
    package = tmp_path / "boundwise"
    shutil.copytree(Path(bw.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root, but a file in a folder's place does.
    for folder, _, _ in os.walk(package):
        Path(folder, "__pycache__").touch()
    blocked, before = package / "__pycache__", set(tmp_path.rglob("*"))
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    printed = finish(start(estimate_at_zero, PYTHONPATH=tmp_path, **places))
    assert str(package) in printed
    assert "Warning" not in printed
    assert set(tmp_path.rglob("*")) == before


def test_two_processes_that_compile_at_once_leave_a_cache_that_a_third_can_use(tmp_path):
    pair = [start(estimate_at_zero, NUMBA_CACHE_DIR=tmp_path) for _ in range(2)]
    for process in pair:
        process.stdout.readline()
    for process in pair:
        print(file=process.stdin, flush=True)
    assert "compiling" in "".join(map(finish, pair))
    assert "compiling" not in finish(start(estimate_at_zero, NUMBA_CACHE_DIR=tmp_path))


def interrupt_endless_work():
    from boundwise._numerics.engine.threads import in_slices

    signal.signal(signal.SIGINT, signal.default_int_handler)
    fit = bw.OneSample(se=1.0, within=bw.AtLeast(0)).fit(np.zeros(1_000_000))
    expected = fit.interval()

    def many_calls():
        while True:
            fit.interval()

    def one_call():
        in_slices(lambda start, stop: time.sleep(0.01), 1_000_000)  # hours, unless it is stopped

    for work in many_calls, one_call:
        timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            timer.start()
            work()
        np.testing.assert_array_equal(fit.interval(), expected)


def test_ctrl_c_stops_every_thread_and_leaves_the_fit_usable():
    finish(start(interrupt_endless_work, BOUNDWISE_THREADS=3))


def outcomes(call, inputs):
    """How many inputs give a result and how many a short ValueError. Anything else is raised."""
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("ignore")
    counts = Counter()
    for number, item in enumerate(inputs):
        print(number, ascii(item[:60]), flush=True)  # in case the process dies
        try:
            call(item)
            counts["results"] += 1
        except ValueError as error:
            counts["errors"] += 1
            assert 10 < len(str(error)) < 2500, str(error)[:3000]  # noqa: PT017
    return counts


def mutations(original, pieces, count):
    """Copies in which a few stretches are replaced by `pieces` or by other stretches."""
    rng = random.Random(0)
    for _ in range(count):
        changed = original
        for _ in range(rng.choice([1, 1, 2, 5])):
            at, other = rng.randrange(len(changed) + 1), rng.randrange(len(original))
            new = rng.choice([*pieces, original[other : other + rng.choice([1, 20])]])
            changed = changed[:at] + new + changed[at + rng.choice([0, len(new), len(new)]) :]
        yield changed


def with_sheet(workbook, change):
    """The workbooks whose first sheet's XML is each of `change(xml)`."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    for xml in change(parts[sheet]):
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in (parts | {sheet: xml}).items():
                archive.writestr(name, content)
        yield packed.getvalue()


def read_damaged_files(folder, count=100):
    import polars as pl

    frame = pl.DataFrame({"id": ["é", "a,b", None] * 3, "x": np.arange(9) / 4, "se": 1})
    text, parquet, workbook = frame.write_csv().encode(), io.BytesIO(), io.BytesIO()
    frame.write_parquet(parquet, compression="uncompressed")
    frame.write_excel(workbook)
    pieces, count = [bytes([byte]) for byte in b'\0\1\x7f\xff\n\r ,;"-.e19<>/A'], int(count)
    vast = [b"x,se\n" + b"," * 500_000, b"x,se\n" + b'"' * 500_001, b"x,se\n" + b"\n" * 2_000_000]
    far = [b'r="XFD1048576"', b'r="B999999999"', b'r="ZZZZZZ2"']
    files = {
        "a.csv": [*mutations(text, pieces, count), *vast],
        "a.csv.gz": [
            *mutations(gzip.compress(text, mtime=0), pieces, count // 4),
            gzip.compress(b"1" * 10_000_000) * 1000,
        ],
        "a.parquet": mutations(parquet.getvalue(), pieces, count),
        "a.xlsx": [
            *mutations(workbook.getvalue(), pieces, count // 4),
            *with_sheet(workbook.getvalue(), lambda xml: mutations(xml, pieces, count)),
            *with_sheet(workbook.getvalue(), lambda xml: [xml.replace(b'r="B2"', r) for r in far]),
        ],
    }
    total = Counter()
    for name, contents in files.items():

        def estimate(content, path=Path(folder, name)):
            path.write_bytes(content)
            table = bw.tables.read(path)
            bw.tables.estimate(table, value="x", se="se", within=bw.AtLeast(0)).collect()

        total += outcomes(estimate, contents)
    assert min(total["results"], total["errors"]) > count / 2, total


def read_damaged_text(count=300):
    from boundwise.tables._formula import Formula

    pieces = [*"abc +-*/()|;:`<>=.e09\n\0é", "**", "1e308", "1e-320", "abs("]
    vast = ["(" * 100_000, "-" * 100_000 + "a", "a+" * 100_000 + "a", "9" * 100_000 + "*a"]
    vast += ["(" * 3000 + "a" + ")" * 3000, "abs(" * 1500 + "a" + ")" * 1500, "9**" * 3000 + "a"]
    vast += ["I(" + "a+" * 3000 + "a)", "a<=b<=" * 50_000 + "c", "a>=0;" * 50_000 + "a"]
    constraints = mutations("a <= b <= 2*c; abs(a - (b + c)/2) <= 1.5", pieces, int(count))
    formulas = mutations("y ~ (a + b)**2 + log(`c d`):C(e) + I(-a/2)", pieces, int(count))
    for call, texts in [
        (
            lambda text: bw.Estimates(within=text, se=1, names=list("abc")),
            [*constraints, *(f"{text} >= 0" for text in vast)],
        ),
        (lambda text: Formula.parse(text).factors, [*formulas, *(f"y ~ {text}" for text in vast)]),
    ]:
        counts = outcomes(call, texts)
        assert min(counts["results"], counts["errors"]) > 10, counts


def test_a_damaged_file_gives_a_result_or_a_message_within_the_caps(tmp_path):
    finish(start(read_damaged_files, tmp_path, POLARS_MAX_THREADS=2, OMP_NUM_THREADS=2))


def test_damaged_constraints_and_formulas_give_a_result_or_a_message_within_the_caps():
    finish(start(read_damaged_text, POLARS_MAX_THREADS=2))


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS))
    globals()[sys.argv[1]](*sys.argv[2:])
