"""The tails of χ², and of χ² over an estimated variance."""

import math
from typing import Any

import numpy as np


def tail(statistic: Any, degrees: Any, df: Any) -> Any:
    """P(χ² / s² ≥ statistic) for a positive statistic, where s² has `df` degrees of freedom."""
    from scipy import special

    some = np.maximum(degrees, 1)
    chance = special.chdtrc(some, statistic) if np.any(df == math.inf) else 0.0
    if np.any(df < math.inf):
        chance = np.where(df < math.inf, special.fdtrc(some, df, statistic / some), chance)
    return np.where(degrees > 0, chance, 0.0)


@np.errstate(divide="ignore", over="ignore", invalid="ignore")
def tails(statistic: Any, most: int, df: Any) -> Any:
    """`tail` for 0 to `most` degrees, on a new first axis. Two more degrees add one term."""
    from scipy import special

    half = 0.5 * np.arange(max(most - 1, 1)).reshape(-1, *(1,) * np.ndim(statistic))
    found, root = np.zeros((len(half) + 2, *np.shape(statistic))), np.sqrt(statistic)
    if np.all(df == math.inf):
        found[1], fall = 2 * special.ndtr(-root), 0.5 * statistic
        logs = half * np.log(np.minimum(fall, 1e300)) - special.gammaln(half + 1)
    else:
        df = np.minimum(df, 1e30)
        found[1], fall = 2 * special.stdtr(df, -root), 0.5 * df * np.log1p(statistic / df)
        logs = -half * np.log1p(df / statistic) - np.log(half) - special.betaln(0.5 * df, half)
    found[2:] = np.exp(np.where(half > 0, logs, 0.0) - fall)
    for parity in found[::2], found[1::2]:
        np.cumsum(parity, axis=0, out=parity)
    return np.minimum(found[: most + 1], 1.0)
