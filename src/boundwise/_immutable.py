"""The base of every object that users hold."""

import functools
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

__all__ = ["Immutable", "brief", "cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Without Python 3.11's one lock for all objects, on which threads would queue."""

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.attrname, self.func(instance))


class Immutable:
    """Attributes are set once, through `_set`. Those named in `_shown` make up the repr."""

    _shown: ClassVar[tuple[str, ...]] = ()

    def _set(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; make a new one instead.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={brief(getattr(self, name))}" for name in self._shown)
        return f"{type(self).__name__}({fields})"


def brief(value: Any) -> str:
    """A short repr, also of long arrays."""
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=4, threshold=6, edgeitems=2, separator=", ")
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
