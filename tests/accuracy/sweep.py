"""Print the worst error of each method: `make accuracy`, or `make accuracy ONLY=scalar`."""

import sys
import warnings
from collections import defaultdict

import boundwise as bw
from tests import test_losses as losses
from tests import test_reference_values as reference
from tests.accuracy.family import areas, families_of
from tests.references import load


def print_reference_errors():
    checks = [
        ("truncated_normal", reference.truncated_normal_errors, lambda case: True),
        ("two_sample", reference.two_sample_errors, reference.is_interval),
        ("one_sample", reference.one_sample_errors, lambda case: True),
        ("one_sample", losses.estimate_errors, lambda case: True),
    ]
    for name, errors_of, keep in checks:
        by_regime = defaultdict(list)
        for case in filter(keep, load(name)):
            by_regime[case.get("regime", "extreme")].append(max(errors_of(case).values()))
        for regime, errors in by_regime.items():
            print(f"{errors_of.__name__}, {len(errors)} {regime} cases: {max(errors):.1e}")


def main(*named):
    warnings.simplefilter("ignore", bw.ConflictWarning)
    if not named:
        print_reference_errors()
    for area in named or areas():
        for family in families_of(area):
            print(f"{family.name}: {family.count} settings", flush=True)
            for name, (value, seed) in family.worst_errors(range(family.count)).items():
                print(f"  {name:<24}{value:9.1e}   seed {seed}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
