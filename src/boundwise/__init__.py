"""Estimates, intervals and predictions for a quantity that obeys a known constraint."""

import lazy_loader

# Each name is imported on first use, so that a call pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
