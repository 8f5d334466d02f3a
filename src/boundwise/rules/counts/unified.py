"""Feldman and Cousins' interval for a Poisson signal above a known background.

A mean μ is accepted if the counts that the likelihood ratio ranks no higher than the observed n
have more than 1 − level of the probability. Those are n and all beyond it, and on the other side
some count m and all beyond that. The μ at which m ties with n has a closed form, so the search is
over m, and then within one stretch between ties. Means here are expected counts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from boundwise._checks import Values
from boundwise._numerics.integers import first_where
from boundwise._numerics.roots import solve
from boundwise._numerics.special.logit_beta import ENDLESS
from boundwise.distributions.base import Interval
from boundwise.distributions.counts import PluggedIn, Trials
from boundwise.rules.counts.problem import Counts


class _Search(NamedTuple):
    """For the upper limit if `sign` is 1, and for the lower one if it is −1."""

    count: Values
    least: Values
    most: Values
    miss: Values
    sign: float

    def tie(self, steps: Values) -> Values:
        """The mean at which the count that is `steps` away ranks level with the observed one."""
        other = self.count + self.sign * steps
        own_best, best = (np.clip(k, self.least, self.most) for k in (self.count, other))
        moved = np.where(self.count > 0, self.count * np.log(best / own_best), 0.0)
        mean = best * np.exp((moved - (best - own_best)) / (other - self.count))
        mean = np.where(other == 0, own_best * np.exp((best - own_best) / self.count), mean)
        return np.where(other < 0, self.least, mean)

    def spare(self, mean: Values, steps: Values) -> Values:
        """log(chance/miss), of the observed count's tail and the tail from `steps` away."""
        counts = self.count, self.count + self.sign * steps
        low, high = counts[:: int(self.sign)]
        law = PluggedIn._unchecked((Trials(ENDLESS, 1.0), np.log(mean)))
        return np.log(np.maximum(law.cdf(low) + law.sf(high - 1), 1e-300) / self.miss)

    def limit(self) -> tuple[Values, Values]:
        """The farthest accepted mean, and the steps to the first count whose tie is rejected."""
        end = self.most if self.sign > 0 else self.least
        best = np.clip(self.count, self.least, self.most)
        # The limit is the end itself if the observed count's own tail is large enough there.
        whole = best == end
        if np.any(finite := end < math.inf):
            whole = whole | (self.spare(np.where(finite, end, np.nan), math.inf) > 0)

        def rejected(steps: Values, _: None) -> Any:
            return self.spare(self.tie(steps), steps) <= 0

        guess = np.abs(best - self.count) + 2 * np.sqrt(-1.3 * np.log(self.miss) * (best + 1))
        last = math.inf if self.sign > 0 else self.count + 1
        steps = first_where(rejected, None, np.where(whole, np.nan, guess), 2.0, last)
        steps = np.where(self.count + self.sign * steps < -1, self.count + 1, steps)
        near, far = self.tie(steps - 1), self.tie(steps)
        goes_on = self.spare(near, steps) > 0

        def gap(mean: Values, _: None) -> tuple[Values, float]:
            return -self.sign * self.spare(mean, steps), math.nan

        start = np.where(goes_on, 0.5 * (near + far), np.nan)
        low, high = (near, far)[:: int(self.sign)]
        root = solve(gap, None, start, np.abs(far - near), low, high, 1e-11)
        return np.where(whole, end, np.where(goes_on, root, near)), steps

    def next_peak(self, steps: Values) -> Values:
        """The upper limit's excess over `least`, at the next larger `least` where it jumps up."""

        def gap(least: Values, _: None) -> tuple[Values, float]:
            return self.spare(self._replace(least=least).tie(steps), steps), math.nan

        start, stop = np.maximum(self.least, self.count), np.minimum(self.count + steps, self.most)
        least = solve(gap, None, start + 0 * steps, 0.5, start, stop, 1e-11)
        return self._replace(least=least).tie(steps) - least


@np.errstate(all="ignore")
def feldman_cousins(problem: Counts, level: Values) -> Interval:
    """As in their tables, the upper limit is raised so that it never grows with the background."""
    count, exposure = problem.first.count + 0 * level, problem.first.exposure
    least, most = ((end + problem.background) * exposure for end in (problem.lower, problem.upper))
    lower, _ = _Search(count, least, most, 1 - level, -1.0).limit()
    search = _Search(count, least, most, 1 - level, 1.0)
    upper, steps = search.limit()
    # A jump needs a background above the count, which leaves less than this for the signal.
    in_reach = search._replace(least=np.maximum(least, count)).tie(steps) - np.maximum(least, count)
    peak = search.next_peak(np.where(in_reach > upper - least, steps, np.nan))
    excesses = lower - least, np.fmax(upper - least, peak)
    ends = (np.minimum(problem.lower + excess / exposure, problem.upper) for excess in excesses)
    low, high = ends
    return Interval(low[()], np.where(upper == most, problem.upper, high)[()])
