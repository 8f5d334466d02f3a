"""Every known result on dominance and coverage. The first one that applies is the answer."""

from collections.abc import Callable
from operator import eq, ge, gt, lt, ne
from typing import NamedTuple

import numpy as np

from boundwise.losses import Linex, ReflectedNormal, is_squared
from boundwise.risk.case import Case, same
from boundwise.risk.results import Status
from boundwise.rules.named import Stein

_FIRST = "Marchand and Sadeghkhani"
_SECOND = "Jafari Jozani, Marchand and Strawderman"
_MANUAL = "the manual, under Guarantees"


class Result(NamedTuple):
    """With no `status`, the answer depends on the numbers, and a search decides it."""

    status: Status | None
    statement: str
    conditions: str
    source: str
    applies: Callable[..., bool]


def _is_kl_bayes(c: Case) -> bool:
    return c.alpha == -1 and c.flat_bayes_against_mre and c.setting.is_known and c.setting.is_round


def _widens(c: Case) -> bool:
    return c.setting.excess_spread is not None and bool(np.any(c.setting.excess_spread > 1e-12))


def _is_stein(c: Case, *bases: str) -> bool:
    rule, rival = c.centres or (None, None)
    applies = (
        c.is_standard and c.is_squared and not (c.setting.is_one_sample or c.setting.is_scalar)
    )
    return applies and isinstance(rule, Stein) and rule.base == rival and rival in bases


def _projects(c: Case) -> bool:
    """The MLE is the same whatever one pooled variance is estimated to be."""
    s = c.setting
    pooled = is_squared(c.loss) and s.is_pooled and s.is_round and s.excess_spread is None
    return (pooled or c.is_standard) and c.is_squared and c.centres == ("mle", "mre")


def _estimated(c: Case) -> bool:
    return c.on_a_half_line and not c.setting.is_known


def _predicts_with_estimated_scale(c: Case) -> bool:
    s = c.setting
    usual = s.has_normal_noise and s.power_is(eq) and s.excess_spread is None
    return not s.is_known and s.is_scalar and usual and c.flat_bayes_against_mre


OF_RULES = (
    Result("proved", "The two rules are the same.", "", "", lambda c: same(c.rule, c.rival)),
    # Known standard errors.
    Result(
        "proved",
        "The Bayes density is never worse than the mre one. They tie at the end of a half-line.",
        "KL loss; known variances; a half-line, an interval or a box",
        f"{_FIRST}, Theorems 4.1 and 4.2",
        lambda c: (
            _is_kl_bayes(c)
            and c.is_standard
            and c.setting.shape in ("half-line", "interval", "box")
        ),
    ),
    Result(
        "proved",
        "The Bayes density is never worse than the mre one. They tie only at the apex of a cone.",
        "KL loss; known variances; any convex set",
        _MANUAL,
        lambda c: _is_kl_bayes(c) and c.is_standard,
    ),
    Result(
        "proved",
        "The Bayes density is never worse than the mre one, although the variances are wrong.",
        "KL loss; σU ≤ σV; any convex set",
        f"{_FIRST}, Theorem 4.3, and {_MANUAL}",
        lambda c: _is_kl_bayes(c) and not _widens(c),
    ),
    Result(
        "fails",
        "With these true variances the Bayes density is worse than the mre one at the bound.",
        "KL loss; σU > σV; a half-line",
        _MANUAL,
        lambda c: _is_kl_bayes(c) and c.setting.shape == "half-line",
    ),
    Result(
        "proved",
        "The posterior mean never has a larger total squared error than the raw value.",
        "squared error, or normal densities under either KL loss; known variances; a convex set",
        f"Hartigan's theorem, as in {_FIRST}, Example 4.1",
        lambda c: (
            c.is_standard and c.is_squared and c.setting.is_flat and c.centres == ("bayes", "mre")
        ),
    ),
    Result(
        "proved",
        "The MLE never has a larger total squared error than the raw value.",
        "squared error, or normal densities under either KL loss; a convex set",
        _MANUAL,
        _projects,
    ),
    Result(
        "proved",
        "The default prediction is the mre density, or that moved to the MLE, which is no worse.",
        "any α; known variances; independent errors; sd in proportion to se",
        _MANUAL,
        lambda c: c.is_standard and (c.rule, c.rival) == ("default", "mre"),
    ),
    Result(
        "proved",
        "The MLE is never a worse centre than the raw value.",
        "reflected normal loss, or normal densities for |α| < 1; known variances; a convex set",
        _MANUAL,
        lambda c: (
            c.is_standard
            and (abs(c.alpha) < 1 or (isinstance(c.loss, ReflectedNormal) and c.setting.is_scalar))
            and c.centres == ("mle", "mre")
        ),
    ),
    Result(
        "proved",
        "The dual density is never worse than the mre one.",
        "any α; known variances; a convex set",
        f"{_FIRST}, Proposition 3.2, as corrected in {_MANUAL}",
        lambda c: c.is_standard and c.setting.is_flat and (c.rule, c.rival) == ("dual", "mre"),
    ),
    Result(
        "numerical",
        "The Bayes density was never worse than the mre one where tried. No proof is known.",
        "|α| < 1; known variances; a half-line, an interval or a box",
        _MANUAL,
        lambda c: (
            c.is_standard
            and abs(c.alpha) < 1
            and c.flat_bayes_against_mre
            and c.setting.shape in ("half-line", "interval", "box")
        ),
    ),
    Result(
        None,
        "For |α| < 1 the posterior mean can be a worse centre than the raw value; use 'dual'.",
        "normal densities for |α| < 1",
        _MANUAL,
        lambda c: abs(c.alpha) < 1 and c.centres == ("bayes", "mre"),
    ),
    Result(
        "proved",
        "Widening the plug-in density this much lowers its risk at every allowed truth.",
        "KL loss; known variances; 1 < expand < c0",
        f"{_FIRST}, Lemma 3.1",
        lambda c: (
            c.is_standard and c.alpha == -1 and c.multiplier is not None and c.expands_safely()
        ),
    ),
    Result(
        "fails",
        "This multiplier raises the plug-in density's risk at some allowed truth.",
        "KL loss with expand below 1 or above c0, or reverse KL loss with any expand but 1",
        _MANUAL,
        lambda c: c.is_standard and abs(c.alpha) == 1 and c.multiplier is not None,
    ),
    Result(
        "proved",
        "Stein's shrinkage of the raw value lowers the total squared error at every truth.",
        "squared error or either KL loss; known variances; two samples; three or more dimensions",
        f"{_FIRST}, Remark 4.1",
        lambda c: _is_stein(c, "mre"),
    ),
    Result(
        "fails",
        "Stein's shrinkage gains near the origin, but far from it can add to this rule's bias.",
        "squared error or either KL loss; known variances; two samples; three or more dimensions",
        _MANUAL,
        lambda c: _is_stein(c, "bayes", "mle"),
    ),
    Result(
        None,
        "The boundary prior's mean beats the MLE only on a small set: up to a radius of 1.170, "
        "1.836 and 2.332 standard errors of d in one, two and three dimensions.",
        "squared error or reverse KL loss",
        f"{_FIRST}, Example 4.2",
        lambda c: c.is_squared and c.setting.prior == "boundary" and c.centres == ("bayes", "mle"),
    ),
    Result(
        "proved",
        "The Bayes estimate is never worse than the mre one. They tie at the bound.",
        "any power or LINEX loss; one sample; a known variance; a half-line",
        _MANUAL,
        lambda c: (
            c.on_a_half_line and c.setting.is_known and (c.degree > 0 or isinstance(c.loss, Linex))
        ),
    ),
    # An estimated standard error. l is prior_power.
    Result(
        "proved",
        "The Bayes estimate is never worse than the raw value. With l = 0 they tie at the bound.",
        "symmetric power loss with p ≥ 1; l ≥ 0; regular noise; a half-line",
        f"{_SECOND}, results A and B",
        lambda c: (
            _estimated(c)
            and c.degree >= 1
            and c.leans(eq)
            and c.setting.power_is(ge)
            and c.setting.has_regular_noise
        ),
    ),
    Result(
        "proved",
        "The Bayes estimate is never worse than the mre one. They tie at the bound.",
        "power loss with p ≥ 1 and regular noise, or LINEX loss and normal noise; l = 0; "
        "errors away from the bound cost more; a half-line",
        f"{_SECOND}, results A and B",
        lambda c: (
            _estimated(c)
            and c.leans(gt)
            and c.setting.power_is(eq)
            and (
                (c.degree >= 1 and c.setting.has_regular_noise)
                or (isinstance(c.loss, Linex) and c.setting.has_normal_noise)
            )
        ),
    ),
    Result(
        "proved",
        "The Bayes estimate is never worse than the raw value. They tie at the bound.",
        "symmetric power loss with p < 1; l = 0; regular noise; a half-line",
        f"{_SECOND}, result C",
        lambda c: (
            _estimated(c)
            and c.degree < 1
            and c.leans(eq)
            and c.setting.power_is(eq)
            and c.setting.has_regular_noise
        ),
    ),
    Result(
        "numerical",
        "The Bayes estimate was never worse than the mre one. No proof is known.",
        "power loss with p < 1, symmetric with l > 0, or dearer away from the bound with l = 0; "
        "normal noise, or a scale mixture of it, which inherits its results; a half-line",
        _MANUAL,
        lambda c: (
            _estimated(c)
            and c.degree < 1
            and c.setting.has_mixed_normal_noise
            and (
                (c.leans(eq) and c.setting.power_is(ge)) or (c.leans(gt) and c.setting.power_is(eq))
            )
        ),
    ),
    Result(
        "fails",
        "With a negative prior_power the Bayes estimate is worse than the raw value at the bound.",
        "symmetric power loss; l < 0; a half-line",
        _MANUAL,
        lambda c: _estimated(c) and c.degree > 0 and c.leans(eq) and c.setting.power_is(lt),
    ),
    Result(
        "fails",
        "Far from the bound the Bayes estimate is worse than the mre one.",
        "asymmetric loss; l ≠ 0; a half-line",
        _MANUAL,
        lambda c: _estimated(c) and c.leans(ne) and c.setting.power_is(ne),
    ),
    Result(
        "fails",
        "Far from the bound the Bayes estimate is very slightly worse than the mre one.",
        "errors towards the bound cost more; l = 0; normal noise; a half-line",
        f"a numerical finding in {_MANUAL}",
        lambda c: (
            _estimated(c) and c.leans(lt) and c.setting.power_is(eq) and c.setting.has_normal_noise
        ),
    ),
    Result(
        "proved",
        "The Bayes density is never worse than the mre one. They tie at the bound.",
        "KL loss; l = 0; a half-line",
        _MANUAL,
        lambda c: (
            _predicts_with_estimated_scale(c) and c.alpha == -1 and c.setting.shape == "half-line"
        ),
    ),
    Result(
        "numerical",
        "The Bayes density was never worse than the mre one. No proof is known.",
        "l = 0; KL loss on an interval, or |α| < 1 for one sample on a half-line",
        _MANUAL,
        lambda c: (
            _predicts_with_estimated_scale(c)
            and (c.alpha == -1 or (c.alpha < 1 and c.on_a_half_line))
        ),
    ),
)

OF_INTERVALS = (
    Result(
        "proved",
        "It holds the usual interval cut to the constraint, so it keeps its level.",
        "one sample",
        _MANUAL,
        lambda s, kind: kind == "confidence" and s.is_scalar and s.is_one_sample,
    ),
    Result(
        "numerical",
        "Its width is calibrated to keep the level at the worst allowed truth.",
        "two samples",
        _MANUAL,
        lambda s, kind: kind == "confidence" and s.is_scalar,
    ),
    Result(
        "proved",
        "It inverts a test of exact size, so it keeps its level.",
        "one sample; a known variance",
        "Feldman and Cousins",
        lambda s, kind: kind == "unified" and s.is_scalar and s.is_one_sample and s.is_known,
    ),
    Result(
        "fails",
        "It covers some truths less often than its level 1 − α, but provably all at least "
        "(1 − α)/(1 + α) of the time, and numerically at least 1 − 3α/2.",
        "one sample; l = 0; a half-line",
        _MANUAL,
        lambda s, kind: (
            kind == "shortest"
            and s.shape == "half-line"
            and s.is_one_sample
            and s.is_flat
            and s.power_is(eq)
        ),
    ),
    Result(
        "fails",
        "It never holds a truth that is on the bound.",
        "one sample",
        _MANUAL,
        lambda s, kind: kind == "equal-tailed" and s.is_scalar and s.is_one_sample and s.is_flat,
    ),
)
