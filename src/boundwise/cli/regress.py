"""``boundwise regress``."""

# ruff: noqa: B008 (Cyclopts needs the defaults, which are frozen)

from typing import Annotated

from cyclopts import Parameter

import boundwise as bw
from boundwise.cli.decision import Decision, Tests
from boundwise.cli.options import CONSTRAINT
from boundwise.cli.output import Output
from boundwise.cli.picture import Picture
from boundwise.cli.reading import File, Reading
from boundwise.cli.terminal import View


def regress(
    file: File,
    formula: str,
    /,
    *,
    within: Annotated[str, Parameter(group=CONSTRAINT, allow_leading_hyphen=True, metavar="TEXT")],
    decision: Decision = Decision(),
    tests: Tests = False,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Fit a linear regression whose coefficients obey constraints.

    For example:

        boundwise regress fat.csv "fat ~ arm + thigh" --within "arm >= 0; thigh >= 0"

    Parameters
    ----------
    formula
        Such as `y ~ a + log(b) + C(site)`. Put a name with spaces in backticks.
    within
        Linear inequalities and equalities in the names of the terms, separated by semicolons.
    """
    picture = Picture("least_squares", "estimate", decision.label, "coefficient")
    with reading.open(file) as table:
        result = bw.tables.regress(
            table, formula, within=within, tests=tests, **decision.keywords()
        )
        output.deliver(result, View([decision.promise()]), picture)
