"""A family of random settings, each of which is held against an independent oracle.

Errors are relative. A location is measured against the larger of its value and the spread, and a
log density against at least 1.
"""

import importlib
import math
import pkgutil
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

import boundwise as bw


class Family(NamedTuple):
    name: str
    errors: Callable
    """Draws one setting from a generator, and gives the error of each method by name."""
    count: int
    """Settings in `make accuracy`."""
    quick: int
    """Settings in the tests."""
    limit: float
    digits: int = 40

    def worst_errors(self, seeds):
        """For each method, its worst error and the seed that gave it."""
        worst = defaultdict(lambda: (0.0, None))
        with mp.workdps(self.digits), warnings.catch_warnings():
            warnings.simplefilter("ignore", bw.ConflictWarning)
            for seed in seeds:
                try:
                    errors = self.errors(np.random.default_rng(seed))
                except ValueError as refusal:  # a fault, but no reason to stop a long sweep
                    errors = {str(refusal): math.inf}
                for name, value in errors.items():
                    found = math.inf if math.isnan(value) else value, seed
                    worst[name] = max(worst[name], found, key=lambda pair: pair[0])
        return worst


def areas():
    return [module.name for module in pkgutil.iter_modules([Path(__file__).parent / "families"])]


def families_of(area):
    return importlib.import_module(f"tests.accuracy.families.{area}").FAMILIES


def log_uniform(rng, low, high):
    return 10.0 ** rng.uniform(math.log10(low), math.log10(high))


def error(actual, exact, floor=0.0):
    if actual == exact:  # which may be infinite
        return 0.0
    if not np.isfinite(actual):
        return math.inf
    return float(abs(actual - exact) / max(abs(exact), floor, 1e-300))
