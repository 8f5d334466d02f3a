"""What every model offers.

The code behind these methods knows every model, so each imports it when it is first called.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from boundwise._immutable import Immutable
from boundwise.distributions.base import Interval, Seed
from boundwise.losses import KULLBACK_LEIBLER, SQUARED, Alpha, PointLoss
from boundwise.models.experiments.question import Question
from boundwise.risk.results import Coverage, Guarantee, Risk
from boundwise.rules.named import Rule

if TYPE_CHECKING:
    from boundwise.risk.expansion import Expansion


class Model(Immutable):
    """What is known before the data. `fit` adds the data."""

    def risk(
        self,
        at: ArrayLike,
        loss: PointLoss | Alpha = SQUARED,
        rule: Rule | None = None,
        *,
        sd: ArrayLike | None = None,
        size: ArrayLike = 1,
        versus: Rule | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        draws: int | None = None,
        rng: Seed = None,
    ) -> Risk:
        """The expected loss of a rule over repeated data, at each truth in `at`.

        Parameters
        ----------
        at
            True values of the constrained quantity, which may lie outside the constraint. A vector
            is on the last axis. For a `Stein` rule, the pair (θ1, θ2) of vectors.
        loss, rule
            As for `Fit.estimate`, or with a density loss as for `Fit.predict`. Your own function
            is given a fit with many simulated rows.
        sd, size
            As for `Fit.predict`.
        versus
            Another rule. The value is then the ratio to its risk.
        truth
            The true values of any of the model's standard errors and correlations, and of `sd`,
            by name. The rule still uses the stated ones.
        draws
            Simulate this many data sets, rounded up to a power of two, even if there is a formula.
            By default a simulation runs until its error is 0.001 standard deviations of the loss.
        rng
            The seed of a simulation. The default is a fixed one.

        Examples
        --------
        >>> from boundwise import KL, AtLeast, TwoSample
        >>> model = TwoSample(se1=1.0, se2=1.0, difference=AtLeast(0))
        >>> model.risk([0, 1, 2], KL(), sd=1.0, versus="mre").value.round(4)
        array([1.    , 0.8387, 0.8437])
        """
        from boundwise.models.experiments.measures import RiskOf

        rules = [rule] if versus is None else [rule, versus]
        return RiskOf(self, loss, Question(rules, sd=sd, size=size, truth=truth), draws, rng)(at)

    def coverage(
        self,
        at: ArrayLike,
        level: float = 0.95,
        kind: str = "confidence",
        side: str = "both",
        *,
        sd: ArrayLike | None = None,
        size: ArrayLike = 1,
        loss: Alpha = KULLBACK_LEIBLER,
        rule: Rule | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        draws: int | None = None,
        rng: Seed = None,
    ) -> Coverage:
        """How often an interval holds the truth, and its expected length.

        Parameters
        ----------
        at, truth, draws, rng
            As for `risk`. With `at="worst"`, the allowed truth that is covered least is found.
        level, kind, side
            As for `Fit.interval`. `kind="prediction"` is the equal-tailed interval of a
            prediction, which should hold the future value.
        sd, size, loss, rule
            As for `Fit.predict`, with `kind="prediction"`.

        Examples
        --------
        >>> from boundwise import AtLeast, OneSample
        >>> worst = OneSample(se=1.0, within=AtLeast(0)).coverage("worst", kind="shortest")
        >>> print(f"{worst.value:.5f} at {worst.at:.2f}")
        0.92738 at 3.34
        """
        from boundwise.models.experiments import measures, searches
        from boundwise.models.experiments.base import Request

        request = Request(level, kind, side, loss, rule)
        coverage = measures.CoverageOf(
            self, request, Question(sd=sd, size=size, truth=truth), draws, rng
        )
        is_worst = isinstance(at, str) and at == "worst"
        return searches.worst_coverage(coverage) if is_worst else coverage(at)

    def guarantee(
        self,
        loss: PointLoss | Alpha = SQUARED,
        rule: Rule | None = None,
        sd: ArrayLike | None = None,
        *,
        versus: Rule | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        dimension: int | None = None,
        kind: str | None = None,
    ) -> Guarantee:
        """Whether the rule is known to be no worse than its rival at every allowed truth.

        If no published result applies but both risks are exact and the standard errors known, the
        constraint is searched for a violation.

        Parameters
        ----------
        loss, rule, sd, truth
            As for `risk`. `sd` is needed only where the answer depends on it.
        versus
            The rival. By default it is the rule that this one improves on: the plug-in without
            expansion, the base of a `Stein` rule, `"mle"` for the boundary prior, or else `"mre"`.
        dimension
            The number of coordinates under a `Ball`, which a search needs.
        kind
            Ask instead whether that kind of two-sided interval keeps its level.

        Examples
        --------
        >>> from boundwise import KL, Hellinger, Near, TwoSample
        >>> model = TwoSample(se1=1.0, se2=1.0, difference=Near(2))
        >>> model.guarantee(KL()).status, model.guarantee(Hellinger()).status
        ('proved', 'numerical')
        >>> model.guarantee(KL(), "mle", sd=1.0).status
        'fails'
        """
        from boundwise.models.experiments import verdict

        if kind is not None:
            return verdict.of_interval(self, kind)
        return verdict.of_rule(
            self, loss, rule, versus, Question(sd=sd, truth=truth, dimension=dimension)
        )

    def crossing(
        self,
        loss: PointLoss | Alpha = SQUARED,
        rule: Rule | None = None,
        *,
        sd: ArrayLike | None = None,
        size: ArrayLike = 1,
        versus: Rule = "mre",
        start: ArrayLike | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        dimension: int | None = None,
        rng: Seed = None,
    ) -> Interval:
        """How far below and above the constraint the truth may lie before the rule loses.

        An end is the bound itself if the rule loses at once, and infinite if it never does. Under
        a `Box` the ends are those of each coordinate's own risk, so the total wins between them.

        Parameters
        ----------
        loss, rule, sd, size, versus, truth, rng
            As for `risk`.
        start
            Look on both sides of this truth, in place of the constraint. Both ends are this truth
            if the rule loses there.
        dimension
            The number of coordinates under a `Ball`. The ends are then lengths of the truth.

        Examples
        --------
        >>> from boundwise import KL, Near, TwoSample
        >>> model = TwoSample(se1=1.0, se2=1.0, difference=Near(1))
        >>> print(f"{model.crossing(KL(), sd=1.0).upper:.3f}")
        1.545
        """
        from boundwise.models.experiments import measures, searches

        question = Question([rule, versus], sd=sd, size=size, truth=truth, dimension=dimension)
        return searches.crossing(measures.RiskOf(self, loss, question, rng=rng), start)

    def expansion(
        self, sd: ArrayLike, centre: Rule = "mle", *, dimension: int | None = None
    ) -> "Expansion":
        """The multipliers that improve `PlugIn(centre, expand)` under Kullback–Leibler loss.

        Under a `Ball`, `dimension` is the number of coordinates.

        Examples
        --------
        >>> from boundwise import AtLeast, TwoSample
        >>> found = TwoSample(se1=1.0, se2=1.0, difference=AtLeast(0)).expansion(sd=1.0)
        >>> print(f"{found.safe:.2f} to {found.undominated.upper:.2f}, below {found.c0:.4f}")
        1.75 to 2.00, below 3.4807
        """
        from boundwise.models.experiments import searches

        return searches.expansion(self, sd, centre, dimension)

    def _guarantee_note(self) -> str | None:
        """The published result on the default estimate, if there is one."""
        from boundwise.models.experiments import verdict

        found = verdict.of_rule(self, SQUARED, None, None, Question(), may_search=False)
        return None if found.status == "unknown" else str(found)
