"""Pick the experiment that goes with a model."""

from collections.abc import Mapping
from typing import Any

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise.models.experiments.base import Experiment
from boundwise.models.experiments.scalar import ScalarExperiment
from boundwise.models.samples import SampleModel


def experiment_of(
    model: Any, sd: Values, size: Values, truth: Mapping[str, Any] | None, **others: Values
) -> Experiment:
    if isinstance(model, SampleModel):
        return ScalarExperiment(model, sd, size, truth, **others)
    raise UnsupportedError(f"This is available for normal models only, but got {model!r}.")
