"""A quick seeded slice of `make accuracy`."""

import pytest

from tests.accuracy.family import areas, families_of
from tests.references import assert_within

FAMILIES = [family for area in areas() for family in families_of(area)]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_random_settings_match_the_oracle(family):
    worst = family.worst_errors(range(family.quick))
    assert_within({name: value for name, (value, _) in worst.items()}, family.limit)
