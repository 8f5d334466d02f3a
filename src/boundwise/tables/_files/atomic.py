"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block ends well."""
    target = path.resolve()  # a link stays a link
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise ValueError(f"Cannot write {path}: it is read-only, or is not an ordinary file.")
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        reason = f"cannot be written: {error.strerror or error}"
        raise OSError(error.errno, reason, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
