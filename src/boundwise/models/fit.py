"""What every fit offers, whatever its model."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from boundwise import _checks as checks
from boundwise._checks import Values
from boundwise._errors import ConflictWarning, UnsupportedError, warn_caller
from boundwise._immutable import Immutable
from boundwise.distributions.base import Interval, Shape
from boundwise.losses import KULLBACK_LEIBLER, SQUARED, Alpha, PointLoss
from boundwise.models import conflict
from boundwise.models.model import Model
from boundwise.models.picture import draw_fit
from boundwise.models.summary import Summary
from boundwise.rules.limits import Limits
from boundwise.rules.named import PlugIn, Rule, Stein, checked_rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes


INTERVAL_KINDS = ("confidence", "shortest", "equal-tailed", "unified", "simultaneous")
SIDES = ("both", "lower", "upper")


class Fit(Immutable, ABC):
    """A model together with its data. Results are worked out when they are asked for."""

    model: Model
    shape: Shape
    """The shape of the array of rows."""

    _labels: Sequence[Any] | None = None
    _future_sd: Values | None = None
    """The standard deviation of one future value, if the data tell it."""

    _default_rule: ClassVar[str] = "bayes"

    @property
    @abstractmethod
    def raw(self) -> Values:
        """The estimate that ignores the constraint. Average these, never the estimates."""

    @property
    @abstractmethod
    def posterior(self) -> Any:
        """The distribution of the quantity under the prior cut to the constraint."""

    @property
    @abstractmethod
    def conflict_pvalue(self) -> Values:
        """The likelihood-ratio test of "the constraint holds". It is 1 for data inside."""

    @property
    def null_pvalue(self) -> Values:
        """The test of "every inequality is an equality" against the constraint."""
        self._refuse("null_pvalue")

    @property
    def log_mass(self) -> Values:
        """The log of the constraint's probability under the unconstrained posterior."""
        self._refuse("log_mass")

    def estimate(self, loss: PointLoss = SQUARED, rule: Rule | None = None) -> Values:
        """A point estimate for each row.

        Parameters
        ----------
        loss
            What an error costs.
        rule
            `"bayes"` minimises the posterior expected loss, `"mle"` is the nearest allowed value
            and `"mre"` ignores the constraint. A function is called with this fit. The default is
            `"mle"` for `Estimates` and `"bayes"` otherwise.
        """
        if not isinstance(loss, PointLoss):
            raise TypeError(f"loss must be a point loss, such as Squared(), but got {loss!r}.")
        rule = self._default_rule if rule is None else checked_rule(rule)
        if isinstance(rule, PlugIn) or rule == "dual":
            raise UnsupportedError(f"The rule {rule!r} gives a density: use it with predict().")
        return rule(self) if callable(rule) else self._estimate(loss, rule)

    def interval(
        self, level: ArrayLike = 0.95, kind: str = "confidence", side: str = "both"
    ) -> Interval:
        """An interval for each row, as a named pair (lower, upper).

        Parameters
        ----------
        level
            The probability, such as 0.95.
        kind
            `"confidence"` covers every allowed truth at least that often. `"shortest"` and
            `"equal-tailed"` are credible intervals, and cover some truths less often. `"unified"`
            is Feldman and Cousins' interval, and `"simultaneous"` covers a whole vector.
        side
            `"upper"` or `"lower"` gives that limit alone, with the other end as far as is allowed.
        """
        level = checks.probability("level", level)
        kind, side = checks.one_of("kind", kind, INTERVAL_KINDS), checks.one_of("side", side, SIDES)
        return self._interval(level, kind, side)

    def predict(
        self,
        sd: ArrayLike | None = None,
        loss: Alpha = KULLBACK_LEIBLER,
        rule: Rule | None = None,
        *,
        size: ArrayLike = 1,
    ) -> Any:
        """The distribution of a future observation.

        Parameters
        ----------
        sd
            The standard deviation of one future value. A fit of raw data knows it already. With
            finite `df` it is an estimate too, from the same variance as the standard errors.
        loss
            The divergence that the density should minimise.
        rule
            As for `estimate`, or `PlugIn(...)` or `"dual"`. Here `"mle"` is `PlugIn("mle")`.
        size
            Predict the mean of this many values. For counts, the future exposure or trials.
        """
        if not isinstance(loss, Alpha):
            raise TypeError(f"loss must be a density loss, such as KL(), but got {loss!r}.")
        if callable(rule):
            return rule(self)
        future = self._future(sd, checks.positive("size", size))
        rule = None if rule is None else checked_rule(rule)
        if rule == "mle" or isinstance(rule, Stein):
            rule = PlugIn(rule)
        return self._predict(future, loss, rule)

    def of(self, what: Any) -> "Fit":
        """The scalar fit of `"second"` or `"difference"`, or of an index, name or contrast."""
        self._refuse(f"of({what!r})")

    def limits(self, level: float = 0.95, *, alpha: float = 0.05, beta: float = 0.05) -> Limits:
        """ISO 11929's quantities, for one sample on a half-line."""
        self._refuse("limits()")

    def summary(self, level: float = 0.95) -> Summary:
        """Raw, maximum-likelihood and Bayes results side by side."""
        lower, upper = self.interval(level)
        columns = {
            "raw": self.raw,
            "mle": self.estimate(rule="mle"),
            "bayes": self.estimate(rule="bayes"),
            "posterior_sd": self.posterior.std(),
            "lower": lower,
            "upper": upper,
            "conflict_p": self.conflict_pvalue,
        }
        notes = [
            f"The interval covers every allowed truth at least {100 * level:g}% of the time.",
            *filter(None, [self._conflict_message(), self._guarantee_note()]),
        ]
        return Summary(repr(self.model), columns, self._labels, notes)

    def plot(
        self,
        level: float = 0.95,
        kind: str = "confidence",
        side: str = "both",
        *,
        sd: float | None = None,
        size: float | None = None,
        label: str = "value",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the raw value, estimate, interval and constraint, and return Matplotlib's axes.

        One row is drawn with its posterior. Several rows, or the parts of a vector, stand side by
        side.

        Parameters
        ----------
        level, kind, side
            As for `interval`. `"simultaneous"` adds that band to the intervals of a vector.
        sd, size
            As for `predict`. Give either to draw the prediction of one row too.
        label
            The name of the quantity, as plain text.
        ax
            The axes to draw on, in place of a new figure.
        """
        return draw_fit(self, level, kind, side, sd, size, label, ax)

    def __repr__(self) -> str:
        rows = f" to {math.prod(self.shape)} rows" if self.shape else ""
        return f"<Fit of {self.model!r}{rows}; see summary()>"

    def _repr_html_(self) -> str | None:
        return self.summary()._repr_html_() if math.prod(self.shape) <= 1000 else None

    @abstractmethod
    def _estimate(self, loss: PointLoss, rule: str | Stein) -> Values: ...

    @abstractmethod
    def _interval(self, level: Values, kind: str, side: str) -> Interval: ...

    @abstractmethod
    def _predict(self, future: Values, loss: Alpha, rule: Any) -> Any:
        """`future` is from `_future`. `rule` is None, a name other than "mle", or a `PlugIn`."""

    def _future(self, sd: ArrayLike | None, size: Values) -> Values:
        """What `_predict` needs to know of the future: here its standard deviation."""
        if sd is None and self._future_sd is None:
            raise TypeError("predict() needs sd, the standard deviation of a future value.")
        one = self._future_sd if sd is None else checks.positive("sd", sd)
        return one if isinstance(size, float) and size == 1 else one / np.sqrt(size)

    def _guarantee_note(self) -> str | None:
        """What is known about the default estimate's risk."""
        return self.model._guarantee_note()

    def _refuse(self, what: str) -> NoReturn:
        raise UnsupportedError(f"{what} is not available for {self.model!r}.")

    def _may_conflict(self, threshold: float) -> bool:
        """A cheap check that spares most fits from finding every conflict p-value."""
        return True

    def _screened_conflicts(self, threshold: float) -> Values:
        """Numbers on the same side of `threshold` as the conflict p-values. The least is exact."""
        return self.conflict_pvalue if self._may_conflict(threshold) else 1.0

    def _conflict_message(self) -> str | None:
        threshold = conflict.CONFLICT_LEVEL / max(math.prod(self.shape), 1)
        return conflict.message(self._screened_conflicts(threshold), threshold)

    def _warned(self) -> Self:
        """This fit, after the one `ConflictWarning` of a call, if it is due."""
        if not conflict.is_quiet() and (message := self._conflict_message()):
            warn_caller(message, ConflictWarning)
        return self


def require_loss(loss: Any) -> None:
    """Either kind will do for a risk."""
    if not isinstance(loss, (Alpha, PointLoss)):
        raise TypeError(f"loss must be a loss such as Squared() or KL(), but got {loss!r}.")


def checked_coverage(level: Any, kind: Any, side: Any, rule: Any) -> tuple[float, str, str]:
    """The level, kind and side of the interval whose coverage a model is asked for."""
    kind = checks.one_of("kind", kind, (*INTERVAL_KINDS, "prediction"))
    if rule is not None and kind != "prediction":
        raise TypeError("rule is for predictions, so it needs kind='prediction'.")
    level = checks.single("level", checks.probability("level", level))
    return level, kind, checks.one_of("side", side, SIDES)


def labels_of(data: Any) -> Sequence[Any] | None:
    """The index of a pandas Series or DataFrame, which is immutable."""
    index = getattr(data, "index", None)
    return None if callable(index) else index
