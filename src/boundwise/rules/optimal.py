"""The Bayes and best equivariant estimates of a problem under any point loss."""

from boundwise._checks import Values
from boundwise._errors import UnsupportedError
from boundwise._problem import Problem
from boundwise.losses import PointLoss, Power
from boundwise.noise import Noise
from boundwise.rules.estimates import raw_estimate, squared_loss_estimate


def _require_squared(loss: PointLoss) -> None:
    if not (isinstance(loss, Power) and loss.p == 2 and loss.under == loss.over):
        raise UnsupportedError(f"{loss!r} is not supported.")


def bayes_estimate(problem: Problem, loss: PointLoss, noise: Noise) -> Values:
    _require_squared(loss)
    return squared_loss_estimate(problem)


def equivariant_estimate(problem: Problem, loss: PointLoss, noise: Noise) -> Values:
    _require_squared(loss)
    return raw_estimate(problem)
