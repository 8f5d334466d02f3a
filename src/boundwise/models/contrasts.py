"""The weights that a position, name, text, mapping or array stands for."""

from typing import Any

import numpy as np

from boundwise import _checks as checks
from boundwise.constraints.parameters import Parameters, labels_on_last_axis
from boundwise.constraints.text import read_contrast
from boundwise.distributions.coordinates import weights_of


def is_labelled(what: Any) -> bool:
    """Whether it is a mapping, or a frame or Series with labels of its own."""
    if hasattr(what, "columns") or hasattr(what, "iloc"):
        return labels_on_last_axis(what) is not None
    return hasattr(what, "keys")


def named_weights(what: Any, parameters: Parameters) -> Any:
    """A private array with a weight for each parameter on its last axis."""
    if isinstance(what, str) and what not in parameters.positions:
        weights = _scattered(read_contrast(what, parameters), parameters.size)
    elif is_labelled(what):
        keys = what.keys() if hasattr(what, "keys") else what.columns
        terms = {parameters.index(key): checks.finite("weights", what[key]) for key in keys}
        weights = _scattered(terms, parameters.size)
    elif np.ndim(what) == 0:
        weights = _scattered({parameters.index(what): 1.0}, parameters.size)
    else:
        weights = weights_of(what, parameters.size)
    largest = np.abs(weights).max(axis=-1)
    checks.refuse(largest == 0, "A contrast needs a weight that is not zero", largest)
    return weights


def _scattered(terms: dict[int, Any], size: int) -> Any:
    weights = np.zeros((*np.broadcast_shapes(*map(np.shape, terms.values())), size))
    for index, weight in terms.items():
        weights[..., index] = weight
    return weights
