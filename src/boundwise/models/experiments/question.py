"""What a caller asks about a model, beside the truths."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from boundwise._checks import Values
from boundwise.rules.named import Rule


class Question(NamedTuple):
    """`predicts` says that the rules give densities, and `dimension` is that of a ball."""

    rules: Sequence[Rule | None] = ()
    predicts: bool = False
    sd: Values = None
    size: Values = 1.0
    truth: Mapping[str, Any] | None = None
    dimension: Any = None
