"""Pick the experiment that goes with a model."""

from typing import Any

from boundwise._errors import UnsupportedError
from boundwise.constraints.ball import Ball
from boundwise.constraints.elementwise import Between
from boundwise.models.experiments.base import Experiment
from boundwise.models.experiments.question import Question
from boundwise.models.experiments.samples import constraint_of
from boundwise.models.experiments.scalar import ScalarExperiment
from boundwise.models.sample_model import SampleModel


def experiment_of(model: Any, question: Question) -> Experiment:
    """The code for vectors is imported only when it is needed."""
    if isinstance(model, SampleModel):
        constraint = constraint_of(model)
        if isinstance(constraint, Between):
            return ScalarExperiment(model, question)
        from boundwise.models.experiments.vectors import BallExperiment, BoxExperiment

        return (BallExperiment if isinstance(constraint, Ball) else BoxExperiment)(model, question)
    from boundwise.models.estimates import Estimates
    from boundwise.models.experiments.estimates import EstimatesExperiment

    if isinstance(model, Estimates):
        return EstimatesExperiment(model, question)
    raise UnsupportedError(f"This is available for normal models only, but got {model!r}.")
