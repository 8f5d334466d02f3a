"""Send a job to the runner for this kind of table."""

from typing import Any

from boundwise.tables._files import stream
from boundwise.tables._files.source import TableFile
from boundwise.tables._jobs import RowJob, SummaryJob


def extend(table: Any, job: RowJob) -> Any:
    """The table with the job's columns added."""
    if isinstance(table, TableFile):
        return stream.extend(table, job)
    from boundwise.tables import _frames

    return _frames.extend(table, job)


def summarise(table: Any, job: SummaryJob[Any]) -> Any:
    """A new table with the job's result."""
    if isinstance(table, TableFile):
        return stream.summarise(table, job)
    from boundwise.tables import _frames

    return _frames.summarise(table, job)
