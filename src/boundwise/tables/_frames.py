"""Run a job on a data frame of any library, and return a frame of the same kind."""

from functools import partial
from typing import Any

import narwhals as nw
import polars as pl

from boundwise.constraints.parameters import name_of
from boundwise.tables._jobs import Job, RowJob, SummaryJob
from boundwise.tables._names import find_columns, refuse_clash
from boundwise.tables._rows import Rows

_TABLE = "The frame"
_POSITION = "\0row"
_PARTS_MERGED_AT_ONCE = 16


def extend(frame: Any, job: RowJob) -> Any:
    """The frame with the job's columns added."""
    header = _header(frame, job)
    refuse_clash(header, job.outputs, _TABLE)
    if isinstance(frame, pl.LazyFrame):
        schema: dict[str, Any] = {**frame.collect_schema(), **job.outputs}
        return frame.with_row_index(_POSITION).map_batches(
            partial(_extend_eager, job=job), schema=schema, streamable=True, **_NO_PUSHDOWN
        )
    if _is_dask(frame):
        meta = _add(frame._meta, pl.DataFrame(schema=job.outputs))
        return frame.map_partitions(partial(_extend_eager, job=job), meta=meta)
    return _extend_eager(frame, job)


def summarise(frame: Any, job: SummaryJob[Any]) -> Any:
    """A frame of the same kind with the job's result."""
    columns = find_columns(job.reads, _header(frame, job), _TABLE)
    refuse_clash(job.keys, job.outputs, _TABLE)
    needed = list(dict.fromkeys(columns.values()))
    if isinstance(frame, pl.LazyFrame):
        dtypes = frame.collect_schema()
        schema: dict[str, Any] = {**{key: dtypes[columns[key]] for key in job.keys}, **job.outputs}
        return frame.select(pl.selectors.by_name(needed)).map_batches(
            partial(summarise, job=job), schema=schema, **_NO_PUSHDOWN
        )
    if _is_dask(frame):
        return _summarise_dask(frame[needed], job)
    return _finish(_part(frame, job), job, like=frame)


# A later filter or selection must not change the rows or columns that the job sees.
_NO_PUSHDOWN: dict[str, Any] = dict.fromkeys(
    ["predicate_pushdown", "projection_pushdown", "slice_pushdown"], False
)


def _is_dask(frame: Any) -> bool:
    return hasattr(type(frame), "map_partitions") and hasattr(type(frame), "columns")


def _summarise_dask(frame: Any, job: SummaryJob[Any]) -> Any:
    import dask.dataframe
    from dask import delayed

    parts = [delayed(partial(_part, job=job))(piece) for piece in frame.to_delayed()]
    while len(parts) > 1:
        starts = range(0, len(parts), _PARTS_MERGED_AT_ONCE)
        parts = [delayed(job.merge)(parts[i : i + _PARTS_MERGED_AT_ONCE]) for i in starts]
    keys = _rows(frame._meta, job).frame.select(pl.selectors.by_name(job.keys))
    meta = _convert(pl.DataFrame(schema={**keys.schema, **job.outputs}), like=frame._meta)
    result = delayed(partial(_finish, job=job, like=frame._meta))(parts[0])
    return dask.dataframe.from_delayed([result], meta=meta, verify_meta=False)


def _extend_eager(frame: Any, job: RowJob) -> Any:
    added, findings = job.compute(_rows(frame, job))
    findings.warn_of_conflict()
    if isinstance(frame, pl.DataFrame):
        frame = frame.drop(_POSITION, strict=False)
    return _add(frame, added)


def _part(frame: Any, job: SummaryJob[Any]) -> Any:
    return job.part(_rows(frame, job))


def _finish(whole: Any, job: SummaryJob[Any], like: Any) -> Any:
    return _convert(job.finish(whole), like)


def _header(frame: Any, job: Job) -> list[str]:
    """The frame's column names, once it is known to have those that the job reads."""
    if isinstance(frame, pl.LazyFrame):
        names = frame.collect_schema().names()
    elif _is_dask(frame):
        names = list(frame.columns)
    elif nw.dependencies.is_into_dataframe(frame):
        names = nw.from_native(frame).columns
    else:
        raise TypeError(
            "frame must be a pandas, Polars, PyArrow or Dask frame, or come from "
            f"boundwise.tables.read, not {type(frame).__name__}."
        )
    header = [str(name) for name in names]
    find_columns(job.reads, header, _TABLE)
    return header


def _rows(native: Any, job: Job) -> Rows:
    frame = nw.from_native(native, eager_only=True)
    own_names = {str(name): name for name in frame.columns}
    spelling = find_columns(job.reads, list(own_names), _TABLE)
    columns = pl.DataFrame(
        {name: _to_polars(frame.get_column(own_names[own])) for name, own in spelling.items()}
    )
    if (index := nw.maybe_get_index(frame)) is not None:
        return Rows(columns, "index", index, spelling=spelling)
    positions = native[_POSITION] if _POSITION in own_names else range(len(frame))
    return Rows(columns, "row", positions, spelling=spelling)


def _to_polars(series: nw.Series[Any]) -> pl.Series:
    if series.implementation.is_pandas_like() and series.to_native().dtype == object:
        # Spreadsheets give pandas columns that mix numbers and text, which Arrow cannot hold.
        series = nw.from_native(series.to_native().astype("string"), series_only=True)
    if isinstance(series.dtype, nw.Enum) and series.implementation.is_pandas_like():
        # Arrow would forget the order of the categories.
        levels = pl.Series([name_of(level) for level in series.dtype.categories], dtype=pl.String)
        codes = pl.Series(series.to_native().cat.codes.to_numpy(), dtype=pl.Int64)
        return levels.gather(codes.replace(-1, None)).cast(pl.Enum(levels))
    return series.to_polars()


def _convert(result: pl.DataFrame, like: Any) -> Any:
    library = nw.from_native(like, eager_only=True).implementation
    if library.is_polars():
        return result
    converted = nw.from_arrow(result.to_arrow(), backend=library).to_native()
    if library.is_pandas_like():
        flags = [name for name, dtype in result.schema.items() if dtype == pl.Boolean]
        return converted.astype(dict.fromkeys(flags, "boolean"))
    return converted


def _add(native: Any, added: pl.DataFrame) -> Any:
    columns = nw.from_native(_convert(added, like=native), eager_only=True).iter_columns()
    return nw.from_native(native, eager_only=True).with_columns(*columns).to_native()
