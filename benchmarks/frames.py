"""Time each function of `bw.tables` on pandas and Polars frames.

Beside it run the array calls that give the same columns, and a script on the same frame that uses
vectorised SciPy and checks nothing. Add ten million rows with:
python -m benchmarks.frames 10000000
"""

import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl

import boundwise as bw
from benchmarks import scripts
from benchmarks.harness import readable, seconds, threads

POSITIVE = bw.AtLeast(0)


def estimate_arrays(x, se, df=np.inf):
    fit = bw.OneSample(se=se, df=df, within=POSITIVE).fit(x)
    spread = fit.posterior.std()
    return fit.estimate(), spread, fit.interval(), fit.estimate(rule="mle"), fit.conflict_pvalue


def predict_arrays(x, se):
    fit = bw.OneSample(se=se, within=POSITIVE).fit(x)
    law = fit.predict(sd=0.5)
    return law.mean(), law.std(), law.interval(0.95), law.sf(3.0), fit.conflict_pvalue


def jobs(data):
    """Each job's name, call on a frame, array call and script. Scripts fail in the far tails."""
    x, far, se = data["x"], data["far"], data["se"]
    estimate, future = bw.tables.estimate, {"sd": 0.5, "exceeds": 3, "within": POSITIVE}
    yield (
        "estimate",
        lambda frame: estimate(frame, value="x", se="se", within=POSITIVE),
        lambda: estimate_arrays(x, se),
        scripts.estimate,
    )
    yield (
        "estimate, one se",
        lambda frame: estimate(frame, value="x", se=1.0, within=POSITIVE),
        lambda: estimate_arrays(x, 1.0),
        lambda frame: scripts.estimate(frame, 1.0),
    )
    yield (
        "estimate, far tail",
        lambda frame: estimate(frame, value="far", se="se", within=POSITIVE),
        lambda: estimate_arrays(far, se),
        None,
    )
    yield (
        "predict",
        lambda frame: bw.tables.predict(frame, value="x", se="se", **future),
        lambda: predict_arrays(x, se),
        scripts.predict,
    )
    yield (
        "predict, far tail",
        lambda frame: bw.tables.predict(frame, value="far", se="se", **future),
        lambda: predict_arrays(far, se),
        None,
    )
    if x.size == 1:
        return
    yield (
        "estimate, groups of 20",
        lambda frame: estimate(frame, value="x", group="batch", within=POSITIVE),
        None,
        scripts.replicates,
    )
    rising = {"value": "x", "group": "dose", "within": bw.Increasing()}
    yield "ordered", lambda frame: bw.tables.ordered(frame, **rising), None, scripts.ordered
    if x.size <= 1_000_000:
        yield (
            "ordered, series of 20",
            lambda frame: bw.tables.ordered(frame, by="batch", **rising),
            None,
            scripts.ordered_series,
        )
    yield (
        "regress",
        lambda frame: bw.tables.regress(frame, "x ~ se + dose", within="se >= 0; dose >= 0"),
        None,
        scripts.regress,
    )


def main(sizes=(1, 100, 1_000_000)):
    warnings.simplefilter("ignore")
    for rows in sizes:
        data = scripts.sample(rows)
        data["far"] = data["x"] - 40 * data["se"]
        frames = {"pandas": pd.DataFrame(data), "Polars": pl.DataFrame(data)}
        print(f"  {f'{rows:,} rows':<26}{'arrays':>9}", *(f"{n:>10}  × script" for n in frames))
        for name, ours, arrays, script in jobs(data):
            with threads(1):
                cells = [f"{readable(seconds(arrays)) if arrays else '':>9}"]
                for frame in frames.values():
                    own = seconds(lambda: ours(frame))  # noqa: B023
                    ratio = f"{seconds(lambda: script(frame)) / own:.2f}" if script else ""  # noqa: B023
                    cells.append(f" {readable(own):>10}{ratio:>10}")
            print(f"    {name:<24}{''.join(cells)}", flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]])
