"""What only a whole process shows: imports, signals, a full disk and a closed pipe."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and limits")

PYTHON = [sys.executable, "-m", "boundwise.cli"]
OPTIONS = ["--value", "x", "--se", "se", "--at-least", "0"]
ROWS = b"x,se\n" + b"0.5,1\n" * 5000


def imported_by(arguments, content=b""):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PYTHON[1:], *arguments],
        input=content,
        capture_output=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}


def test_a_call_imports_only_what_it_needs():
    assert not imported_by(["estimate", "--help"]) & {"numpy", "numba", "polars"}
    small_job = imported_by(["estimate", "-", *OPTIONS], ROWS)
    assert "polars" in small_job
    assert not small_job & {"pandas", "pyarrow", "scipy.stats", "matplotlib", "dask", "rich"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_file(tmp_path, number):
    command = [*PYTHON, "estimate", "-", *OPTIONS, "-o", tmp_path / "out.csv"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(ROWS * 5)  # more than a pipe holds, so it has begun to read
        process.stdin.flush()
        assert os.listdir(tmp_path)
        time.sleep(0.05)
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    assert not os.listdir(tmp_path)


def test_a_full_disk_leaves_no_file(boundwise, tmp_path):
    import resource

    command = "estimate a.csv --value x --se se --at-least 0"
    content = "x,se\n" + "".join(f"{i / 999},1\n" for i in range(999))
    boundwise(command, content)  # any compiled code is cached before the limit applies
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for name in ["out.csv", "out.csv.gz", "out.json", "out.parquet", "out.xlsx"]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        try:
            result = boundwise(f"{command} -o {name}")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert result.status == 1
        assert f"{name}: cannot be written" in result.err
        assert os.listdir(tmp_path) == ["a.csv"]


def test_a_reader_may_stop_early(tmp_path):
    (tmp_path / "a.csv").write_bytes(ROWS)
    command = [*PYTHON, "estimate", tmp_path / "a.csv", *OPTIONS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"x,se,estimate")
        process.stdout.close()
        assert b"rror" not in process.stderr.read()
    assert process.returncode == 141
