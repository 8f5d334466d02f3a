"""Time `boundwise estimate` as a whole process, from a CSV to a CSV, beside two scripts.

The scripts read with pandas or Polars, compute the same six columns with `baselines.py`, and
check nothing. Run: python benchmarks/command.py [--rows N] [--repeats N] [--without-pandas]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COLUMNS = """
import sys
import numpy as np
from scipy import special
import baselines

def columns(x, se):
    mean = baselines.posterior_mean(x, se)
    lower, upper = baselines.shortest_interval(x, se, 0.95)
    half = special.ndtri(0.975) * se
    return dict(
        estimate=mean,
        posterior_sd=np.sqrt(se * se - mean * (mean - x)),
        lower=np.maximum(np.minimum(lower, x - half), 0),
        upper=np.maximum(upper, x + half),
        mle=np.maximum(x, 0),
        conflict_p=np.where(x < 0, special.ndtr(x / se), 1),
    )
"""
SCRIPTS = {
    "pandas": """
import pandas as pd
frame = pd.read_csv(sys.argv[1])
frame.assign(**columns(frame.x.to_numpy(), frame.se.to_numpy())).to_csv(sys.argv[2], index=False)
""",
    "Polars": """
import polars as pl
frame = pl.read_csv(sys.argv[1])
frame.with_columns(**columns(frame["x"].to_numpy(), frame["se"].to_numpy())).write_csv(sys.argv[2])
""",
}
# In a process of its own, because a child's peak memory counts that of its parent.
MAKE_INPUT = """
import sys, numpy as np, polars as pl
rows, rng = int(sys.argv[2]), np.random.default_rng(0)
se = rng.uniform(0.5, 2, rows)
frame = pl.DataFrame({"id": np.arange(rows), "x": rng.normal(1, se), "se": se})
frame.write_csv(sys.argv[1], float_precision=4)
"""


def measure(command):
    """Wall seconds, CPU seconds and peak megabytes of one process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=Path(__file__).parent)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def check_agreement(outputs):
    import numpy as np
    import polars as pl

    ours, *others = (pl.read_csv(path, n_rows=10_000) for path in outputs)
    for other in others:
        np.testing.assert_allclose(ours.to_numpy(), other.to_numpy(), rtol=1e-8, atol=1e-12)


def compare(folder, rows, repeats, rivals):
    source = folder / "input.csv"
    subprocess.run([sys.executable, "-c", MAKE_INPUT, source, str(rows)], check=True)
    outputs = {name: folder / f"{name}.csv" for name in ["boundwise", *rivals]}
    ours = [sys.executable, "-m", "boundwise.cli", "estimate", source]
    commands = {"boundwise": [*ours, "--value", "x", "--se", "se", "--at-least", "0", "-o"]}
    commands |= {name: [sys.executable, "-c", COLUMNS + SCRIPTS[name], source] for name in rivals}
    measure([*commands["boundwise"], outputs["boundwise"]])  # compiles, if this is the first run
    runs = {name: [] for name in commands}
    for _ in range(repeats):  # in turns, so that a busy machine slows all alike
        for name, command in commands.items():
            outputs[name].unlink(missing_ok=True)
            runs[name].append(measure([*command, outputs[name]]))
    check_agreement(outputs.values())

    medians = {name: list(map(statistics.median, zip(*runs[name], strict=True))) for name in runs}
    our_wall, our_cpu, _ = medians["boundwise"]
    print(f"{f'{rows:,} rows':<18} wall s   CPU s  peak MB  wall/ours  CPU/ours")
    for name, (wall, cpu, memory) in medians.items():
        ratios = f"{wall / our_wall:10.2f} {cpu / our_cpu:9.2f}"
        print(f"{name:<18} {wall:6.2f} {cpu:7.2f} {memory:8.0f} {ratios}")


def main():
    # Each from a fresh process, which keeps this one's memory out of the peaks.
    for options in (["--rows", "16"], [], ["--rows", "10000000", "--without-pandas"]):
        subprocess.run([sys.executable, __file__, *options], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--without-pandas", action="store_true")
    options = parser.parse_args()
    rivals = ["Polars"] if options.without_pandas else list(SCRIPTS)
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), options.rows, options.repeats, rivals)
