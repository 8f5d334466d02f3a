"""ISO 11929's limits from a gross and a background count."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise.constraints.elementwise import AtLeast
from boundwise.models.samples import OneSample
from boundwise.rules.limits import Limits


def counting_limits(
    gross: ArrayLike,
    background: ArrayLike,
    *,
    gross_time: ArrayLike,
    background_time: ArrayLike,
    calibration: ArrayLike = 1.0,
    calibration_se: ArrayLike = 0.0,
    level: float = 0.95,
    alpha: float = 0.05,
    beta: float = 0.05,
) -> Limits:
    """ISO 11929's quantities for calibration·(gross/gross_time − background/background_time).

    This is the standard's normal approximation, with a variance that grows with the true value.
    A count of 0 has the variance of a count of 1. Every number may be an array.

    Parameters
    ----------
    gross, background
        The counts with the sample and without it.
    gross_time, background_time
        How long each was counted.
    calibration, calibration_se
        What turns a net count rate into the result, and its standard uncertainty.
    level, alpha, beta
        As for `Fit.limits`.

    Examples
    --------
    >>> limits = counting_limits(130, 1000, gross_time=100, background_time=1000)
    >>> print(f"{limits.decision_threshold:.4f} {limits.detection_limit:.4f} {limits.detected}")
    0.1725 0.3721 True
    """
    given = {
        "gross": checks.non_negative("gross", gross),
        "background": checks.non_negative("background", background),
        "gross_time": checks.positive("gross_time", gross_time),
        "background_time": checks.positive("background_time", background_time),
        "calibration": checks.positive("calibration", calibration),
        "calibration_se": checks.non_negative("calibration_se", calibration_se),
    }
    checks.common_shape(**given)
    count, blank, time, blank_time, factor, factor_se = given.values()
    blank_rate = np.maximum(blank, 1.0) / blank_time

    def standard_uncertainty(gross_rate: Values, net_rate: Values) -> Values:
        counting = np.sqrt(gross_rate / time + blank_rate / blank_time)
        return np.hypot(factor * counting, factor_se * net_rate)

    def at_true_value(value: Values) -> Values:
        return standard_uncertainty(value / factor + blank_rate, value / factor)

    net = count / time - blank / blank_time
    se = standard_uncertainty(np.maximum(count, 1.0) / time, net)
    fit: Any = OneSample(se=se, within=AtLeast(0)).fit(factor * net)
    limits: Limits = fit.limits(level, alpha=alpha, beta=beta, uncertainty=at_true_value)
    return limits
