"""The closed forms for the risk of the maximum-likelihood estimate, which clips d to an interval.

With t the standard normal Z clipped to [a, b], E c(t) is E c(Z) plus a change at each end.
"""

import math

from boundwise._numerics.elementary import clip, exp
from boundwise._numerics.engine.compiler import inlined, jitable
from boundwise._numerics.engine.lanes import Lanes, any_of, sqrt, where
from boundwise._numerics.special.normal import normal_cdf, normal_pdf


@inlined
def _changes(end: Lanes, decay: Lanes, root: Lanes) -> tuple[Lanes, Lanes]:
    """What raising Z to `end` adds to the means of Z² and of exp(−decay·Z²/2)."""
    if not any_of(end > -40.0):
        nothing = where(end > 0.0, end, 0.0)
        return nothing, nothing
    end = clip(end, -40.0, math.inf)
    below = normal_cdf(end)
    bell = exp(-0.5 * decay * end * end) * below - normal_cdf(root * end) / root
    return (end * end - 1.0) * below + end * normal_pdf(end), bell


@jitable
def mean_cost(
    at: Lanes, lower: Lanes, upper: Lanes, spread: Lanes, decay: Lanes, is_bell: Lanes
) -> Lanes:
    """The mean of t², or of exp(−decay·t²/2), where t is the clipped error over `spread`."""
    root, inverse = sqrt(1.0 + decay), 1.0 / spread
    low = _changes((lower - at) * inverse, decay, root)
    high = _changes((at - upper) * inverse, decay, root)
    return where(is_bell > 0.0, 1.0 / root + low[1] + high[1], 1.0 + low[0] + high[0])
