"""What every model offers."""

from boundwise._immutable import Immutable


class Model(Immutable):
    """What is known before the data. `fit` adds the data."""
