"""Say which model the columns of a table feed, and fit it to some rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypedDict

import boundwise as bw
from boundwise.models.conflict import quietly
from boundwise.tables._rows import Rows, Source

Family = Literal["normal", "poisson", "binomial"]


class ByRow:
    """A constraint whose bounds come from columns.

    Parameters
    ----------
    constraint : type
        `AtLeast`, `AtMost`, `Between` or `Near`.
    *bounds : str or float
        Its arguments, each a column's name or a number.

    Examples
    --------
    >>> import boundwise as bw
    >>> bw.tables.ByRow(bw.Between, 0, "capacity")
    ByRow(Between, 0, 'capacity')
    """

    def __init__(self, constraint: Callable[..., Any], *bounds: Source) -> None:
        self.constraint = constraint
        self.bounds = bounds

    def __repr__(self) -> str:
        return f"ByRow({', '.join([self.constraint.__name__, *map(repr, self.bounds)])})"


class ModelOptions(TypedDict, total=False):
    """The keywords that describe a model. `estimate` documents them."""

    family: Family
    se: Source | None
    df: Source | None
    other: Source | None
    other_se: Source | None
    corr: Source | None
    prior_power: float | None
    exposure: Source | None
    other_exposure: Source | None
    background: Source | None
    trials: Source | None
    other_trials: Source | None
    prior: Any


class _Kind(NamedTuple):
    name: str
    constraint: str
    needs: Mapping[str, str]
    """The model's keyword for each option that must be given."""
    takes: tuple[str, ...] = ()
    """Further options, which have the model's own names."""


_KINDS = {
    ("normal", 1): _Kind("OneSample", "within", {"se": "se"}, ("df", "prior_power")),
    ("normal", 2): _Kind(
        "TwoSample", "difference", {"se": "se1", "other_se": "se2"}, ("corr", "df", "prior_power")
    ),
    ("poisson", 1): _Kind("OnePoisson", "within", {}, ("exposure", "background")),
    ("poisson", 2): _Kind(
        "TwoPoisson", "ratio", {"exposure": "exposure1", "other_exposure": "exposure2"}
    ),
    ("binomial", 2): _Kind("TwoBinomial", "odds_ratio", {"trials": "n1", "other_trials": "n2"}),
}


@dataclass(frozen=True)
class ColumnModel:
    """A model whose data and arguments are columns or numbers."""

    kind: _Kind
    data: tuple[Source, ...]
    arguments: Mapping[str, Source]
    within: Any
    prior: Any

    @classmethod
    def of(cls, value: str, within: Any, options: ModelOptions) -> "ColumnModel":
        """Choose the model from the options, and refuse those that it has no use for."""
        if unknown := set(options) - set(ModelOptions.__annotations__):
            raise TypeError(f"Unexpected keyword argument {sorted(unknown)[0]!r}.")
        given: dict[str, Any] = {key: v for key, v in options.items() if v is not None}
        family, prior = given.pop("family", "normal"), given.pop("prior", None)
        data = (value, given.pop("other")) if "other" in given else (value,)
        samples = "one sample" if len(data) == 1 else "two samples"
        if (kind := _KINDS.get((family, len(data)))) is None:
            raise ValueError(
                f"There is no {family!r} model of {samples}. The families are 'normal', "
                f"'poisson' and, with {option('other')}, 'binomial'."
            )
        for name in (name for name in given if name not in (*kind.needs, *kind.takes)):
            raise ValueError(f"{option(name)} does not apply to the {family} model of {samples}.")
        for name in (name for name in kind.needs if name not in given):
            raise ValueError(f"The {family} model of {samples} needs {option(name)}.")
        for name, source in {**given, "other": data[-1]}.items():
            if not isinstance(source, str) and getattr(source, "__len__", None):
                raise TypeError(f"{name} must be a column's name or one number.")
        arguments = {kind.needs.get(name, name): source for name, source in given.items()}
        return cls(kind, data, arguments, within, prior)

    @property
    def sources(self) -> dict[str, Source]:
        """Where each argument of the model and of its `fit` comes from."""
        one = {"x": self.data[0], "count": self.data[0], "x1": self.data[0]}
        return {**one, "x2": self.data[-1], **self.arguments}

    @property
    def reads(self) -> list[str]:
        """The columns that it needs."""
        bounds = self.within.bounds if isinstance(self.within, ByRow) else ()
        sources = (*self.data, *self.arguments.values(), *bounds)
        return [source for source in sources if isinstance(source, str)]

    def build(self, resolve: Callable[[Source], Any]) -> Any:
        """The model, given the values of each source."""
        within = self.within
        if isinstance(within, ByRow):
            within = within.constraint(*map(resolve, within.bounds))
        arguments = {key: resolve(source) for key, source in self.arguments.items()}
        if self.prior is not None:
            arguments["prior"] = self.prior
        return getattr(bw, self.kind.name)(**arguments, **{self.kind.constraint: within})

    def fit(self, rows: Rows) -> "bw.Fit":
        """The fit of every row."""
        fit = fit_quietly(self.build(rows.resolve), *map(rows.resolve, self.data))
        if fit.shape != (rows.frame.height,):
            raise ValueError(f"within must bound each row by itself, unlike {self.within!r}.")
        return fit


def fit_quietly(model: Any, *data: Any) -> "bw.Fit":
    """Fit without the warning of a conflict, which a table gives once and in its own terms."""
    with quietly():
        fit: bw.Fit = model.fit(*data)
    return fit


def option(name: str) -> str:
    """A keyword for a message that the command's users read too."""
    return f"{name} (--{name.replace('_', '-')})"
