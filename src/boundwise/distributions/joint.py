"""The methods that every distribution of a vector has."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import ArrayLike

from boundwise._checks import Values
from boundwise._immutable import Immutable
from boundwise.distributions.base import Distribution, Seed, Shape


class JointDistribution(Immutable, ABC):
    """A distribution of a vector for each row. The last axis of a value is the vector's."""

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """The shape of the array of rows, without the vector's axis."""

    @abstractmethod
    def mean(self) -> Values:
        """The mean of each coordinate."""

    @abstractmethod
    def std(self) -> Values:
        """The standard deviation of each coordinate."""

    @abstractmethod
    def cov(self) -> Values:
        """The covariance matrix."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Values:
        """The log of the joint density."""

    @abstractmethod
    def rvs(self, size: int | Shape | None = None, *, rng: Seed = None) -> Values:
        """Draws of shape (*size, coordinates), where `size` ends in `shape`."""

    @abstractmethod
    def marginal(self, which: Any) -> Distribution:
        """The distribution of one coordinate, or of a contrast given by its weights."""
