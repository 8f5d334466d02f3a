"""What an expert would write for each table job, on a pandas or a Polars frame.

They give the same columns as boundwise on ordinary data, and check nothing. As a program:
python -m benchmarks.scripts JOB pandas|polars INPUT.csv OUTPUT.csv
"""

import importlib
import sys

import numpy as np
from scipy import special

from benchmarks import baselines

Z = special.ndtri(0.975)


def sample(rows):
    """Batches of 20 rows, which have 4 rows at each of 5 doses."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    se = rng.uniform(0.5, 2, rows)
    return {"batch": row // 20, "dose": row % 5, "x": rng.normal(1, se), "se": se}


def _added(frame, **columns):
    return frame.assign(**columns) if hasattr(frame, "assign") else frame.with_columns(**columns)


def _groups(frame, *keys):
    """A frame of the keys, `n` and `mean`, and the arrays of mean, standard error and df."""
    if hasattr(frame, "groupby"):
        groups = frame.groupby(list(keys))["x"].agg(n="count", mean="mean", se="std").reset_index()
    else:
        x = sys.modules["polars"].col("x")
        groups = frame.group_by(keys).agg(n=x.count(), mean=x.mean(), se=x.std()).sort(keys)
    n, mean, spread = (groups[name].to_numpy() for name in ("n", "mean", "se"))
    return groups[[*keys, "n", "mean"]], mean, spread / np.sqrt(n), n - 1.0


def estimate(frame, se=None):
    x, se = frame["x"].to_numpy(), se or frame["se"].to_numpy()
    mean = baselines.posterior_mean(x, se)
    lower, upper = baselines.shortest_interval(x, se, 0.95)
    return _added(
        frame,
        estimate=mean,
        posterior_sd=np.sqrt(se * se - mean * (mean - x)),
        lower=np.maximum(np.minimum(lower, x - Z * se), 0),
        upper=np.maximum(upper, x + Z * se),
        mle=np.maximum(x, 0),
        conflict_p=np.where(x < 0, special.ndtr(x / se), 1),
    )


def predict(frame, sd=0.5, exceeds=3.0):
    x, se = frame["x"].to_numpy(), frame["se"].to_numpy()
    mean = baselines.posterior_mean(x, se)
    return _added(
        frame,
        prediction=mean,
        prediction_sd=np.sqrt(sd * sd + se * se - mean * (mean - x)),
        lower=baselines.predictive_ppf(0.025, x, se, 0.0, 0.0, sd),
        upper=baselines.predictive_ppf(0.975, x, se, 0.0, 0.0, sd),
        p_exceeds=1 - baselines.predictive_cdf(exceeds, x, se, 0.0, 0.0, sd),
        conflict_p=np.where(x < 0, special.ndtr(x / se), 1),
    )


def replicates(frame):
    groups, x, se, df = _groups(frame, "batch")
    shift = baselines.posterior_mean_student(x, se, df) - x
    lower, upper = baselines.shortest_interval_student(x, se, df, 0.95)
    half = special.stdtrit(df, 0.975) * se
    shrink = np.sqrt(df / (df + 2))
    return _added(
        groups,
        se=se,
        estimate=baselines.posterior_mean_student(x, se * shrink, df + 2),
        posterior_sd=np.sqrt((df * se * se - (df - 1) * x * shift) / (df - 2) - shift**2),
        lower=np.maximum(np.minimum(lower, x - half), 0),
        upper=np.maximum(upper, x + half),
        mle=np.maximum(x, 0),
        conflict_p=np.where(x < 0, special.stdtr(df, x / se), 1),
    )


def ordered(frame, *by):
    from scipy.optimize import isotonic_regression

    groups, x, se, df = _groups(frame, *by, "dose")
    series = zip(x.reshape(-1, 5), se.reshape(-1, 5) ** -2, strict=True)
    mle = np.concatenate([isotonic_regression(y, weights=w).x for y, w in series])
    half = special.stdtrit(df, 0.975) * se
    lower, upper = np.minimum(x, mle) - half, np.maximum(x, mle) + half
    return _added(groups, estimate=mle, lower=lower, upper=upper)


def ordered_series(frame):
    return ordered(frame, "batch")


def regress(frame):
    from scipy import linalg, optimize

    columns = [np.ones(len(frame)), *(frame[name].to_numpy() for name in ("se", "dose", "x"))]
    r = linalg.qr(np.array(columns).T, mode="raw", overwrite_a=True, check_finite=False)[1]
    inverse, df = np.linalg.inv(r[:3, :3]), len(frame) - 3
    free, se = inverse @ r[:3, 3], np.linalg.norm(inverse, axis=1) * abs(r[3, 3]) / np.sqrt(df)
    least = np.array([-np.inf, 0, 0])
    mle = optimize.lsq_linear(r[:3, :3], r[:3, 3], (least, np.inf), "bvls").x
    half = special.stdtrit(df, 0.975) * se
    lower, upper = np.maximum(np.minimum(free, mle) - half, least), np.maximum(free, mle) + half
    result = {"least_squares": free, "se": se, "estimate": mle, "lower": lower, "upper": upper}
    return type(frame)({"term": ["Intercept", "se", "dose"], **result})


if __name__ == "__main__":
    job, library, source, target = sys.argv[1:]
    result = globals()[job](importlib.import_module(library).read_csv(source))
    result.write_csv(target) if library == "polars" else result.to_csv(target, index=False)
