"""Load the high-precision reference values, and compare with them."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import boundwise as bw

FOLDER = Path(__file__).parent / "reference"
DATA = Path(__file__).parents[1] / "examples" / "data"


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def cases(name, keep=lambda case: True):
    """Parametrise a test's `case` argument over one reference file."""
    return pytest.mark.parametrize("case", list(filter(keep, load(name))), ids=lambda c: c["id"])


def tolerance(case):
    return 1e-11 if case.get("regime") == "ordinary" else 1e-9


def between(ends):
    """The constraint of a mapping with `lower` and `upper`, where null is an infinite end."""
    lower, upper = ends["lower"], ends["upper"]
    return bw.Between(-math.inf if lower is None else lower, math.inf if upper is None else upper)


def relative_error(actual, expected, floor=0.0):
    """The worst error relative to the larger of the expected value and `floor`. NaN is infinite."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    with np.errstate(all="ignore"):
        errors = np.abs(actual - expected) / np.maximum(np.abs(expected), floor)
    return float(np.max(np.where(actual == expected, 0.0, np.nan_to_num(errors, nan=np.inf))))


def distribution_errors(distribution, expect, spread):
    """The worst error of each method that `expect` has [argument, value] pairs for."""
    floors = {"logpdf": 1.0, "cdf": 0.0, "sf": 0.0, "ppf": spread}
    errors = {}
    for method in floors.keys() & expect.keys():
        arguments, values = np.transpose(expect[method])
        errors[method] = relative_error(
            getattr(distribution, method)(arguments), values, floors[method]
        )
    return errors


def assert_within(errors, limit):
    assert errors
    assert not {name: error for name, error in errors.items() if not error <= limit}
