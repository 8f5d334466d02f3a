"""What every model offers."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from boundwise._errors import UnsupportedError
from boundwise._immutable import Immutable
from boundwise.distributions.base import Seed
from boundwise.losses import KULLBACK_LEIBLER, SQUARED, Alpha, PointLoss
from boundwise.risk.results import Coverage, Guarantee, Risk
from boundwise.rules.named import Rule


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
        """The expected loss of a rule over repeated data, at each truth in `at`."""
        raise UnsupportedError(f"risk() is not available for {self!r}.")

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
        """How often an interval holds the truth. `kind="prediction"` is for a future value."""
        raise UnsupportedError(f"coverage() is not available for {self!r}.")

    def guarantee(
        self,
        loss: PointLoss | Alpha = SQUARED,
        rule: Rule | None = None,
        sd: ArrayLike | None = None,
        *,
        versus: Rule | None = None,
    ) -> Guarantee:
        """Whether the rule is known to be no worse than its rival at every allowed truth."""
        return Guarantee("unknown", versus or "mre", "No result covers this model, loss and rule.")
