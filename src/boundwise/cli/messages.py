"""Words for the user, kept apart from the results."""

import re
import sys


def printable(text: str) -> str:
    """Text from a file or an argument, in which no control character can steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def tell(message: str) -> None:
    """One line on standard error."""
    print(f"boundwise: {printable(message)}", file=sys.stderr, flush=True)
