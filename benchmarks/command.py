"""Time each subcommand as a whole process, from a CSV to a CSV, beside pandas and Polars scripts.

The scripts are those of `scripts.py`. To choose: python -m benchmarks.command ROWS [JOB ...]
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOBS = {
    "estimate": "estimate FILE --value x --se se --at-least 0",
    "predict": "predict FILE --value x --se se --at-least 0 --sd 0.5 --exceeds 3",
    "replicates": "estimate FILE --value x --group batch --at-least 0",
    "ordered": "ordered FILE --value x --group dose --increasing",
    "ordered_series": "ordered FILE --value x --group dose --by batch --increasing",
    "regress": "regress FILE 'x ~ se + dose' --within 'se >= 0; dose >= 0'",
    "risk": "risk --se 1 --other-se 1 --at-least 0 --loss kl --sd 1",
    "borrow": "borrow --value -63.1 --se 13.9 --other -44.77 --other-se 3.4",
}
REPEATS = 3
# In processes of their own, because a child's peak memory counts that of its parent.
MAKE_INPUT = """
import sys, polars as pl
from benchmarks.scripts import sample
pl.DataFrame(sample(int(sys.argv[2]))).write_csv(sys.argv[1], float_precision=6)
"""
CHECK_AGREEMENT = """
import sys, numpy as np, polars as pl
job, *paths = sys.argv[1:]
ours, *others = (pl.read_csv(p, n_rows=10_000).select(pl.selectors.numeric()) for p in paths)
# The scripts' three Halley steps leave the quantiles of a prediction good to about 1e-5.
slack = 1e-4 if job == "predict" else 1e-10
for other in others:
    np.testing.assert_allclose(ours.to_numpy(), other.to_numpy(), rtol=1e-8, atol=slack)
"""


def measure(*arguments):
    """Wall seconds, CPU seconds and peak megabytes of one Python process."""
    start, root = time.perf_counter(), Path(__file__).parents[1]
    # An installed package has its bytecode, as the rivals' libraries do.
    settings = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    process = subprocess.Popen(
        [sys.executable, *arguments], cwd=root, env=settings, stderr=subprocess.PIPE
    )
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}\n{messages}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def compare(job, source, libraries):
    words = [source if word == "FILE" else word for word in shlex.split(JOBS[job])]
    commands = {"boundwise": ["-m", "boundwise.cli", *words, "-o"]}
    if source in words:
        commands |= {name: ["-m", "benchmarks.scripts", job, name, source] for name in libraries}
    outputs = {name: source.with_stem(name) for name in commands}
    measure(*commands["boundwise"], outputs["boundwise"])  # compiles, if this is the first run
    runs = {name: [] for name in commands}
    for _ in range(REPEATS):  # in turns, so that a busy machine slows all alike
        for name, command in commands.items():
            if runs[name] and runs[name][0][1] > 3:  # so slow a run is steady enough
                continue
            outputs[name].unlink(missing_ok=True)
            runs[name].append(measure(*command, outputs[name]))
    measure("-c", CHECK_AGREEMENT, job, *outputs.values())
    medians = (map(statistics.median, zip(*own, strict=True)) for own in runs.values())
    cells = (f"{wall:8.2f} {cpu:5.2f} {memory:5.0f}" for wall, cpu, memory in medians)
    print(f"    {job:<16}", *cells, flush=True)


def table(rows, jobs, libraries):
    print(f"  {f'{rows:,} rows':<18}", *(f"{name:>20}" for name in ["boundwise", *libraries]))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "input.csv")
        measure("-c", MAKE_INPUT, source, str(rows))
        for job in jobs:
            compare(job, source, libraries)


def main():
    # From fresh processes, which keeps this one's memory out of the peaks.
    print("  Each cell has wall seconds, CPU seconds and peak megabytes.", flush=True)
    for options in ["20"], ["1000000", *list(JOBS)[:6]], ["10000000", "estimate"]:
        subprocess.run([sys.executable, __file__, *options], check=True)


if __name__ == "__main__":
    rows, jobs = int(sys.argv[1]), sys.argv[2:] or list(JOBS)
    table(rows, jobs, ["polars", "pandas"] if rows <= 1_000_000 else ["polars"])
