"""Run a job on a data frame of any library, and return a frame of the same kind."""

from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from boundwise.constraints.parameters import name_of
from boundwise.tables._jobs import Columns, Job, RowJob, SummaryJob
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
        meta = _add(frame._meta, pl.DataFrame(schema=job.outputs).to_dict())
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
    meta = _convert(pl.DataFrame(schema={**keys.schema, **job.outputs}).to_dict(), like=frame._meta)
    result = delayed(partial(_finish, job=job, like=frame._meta))(parts[0])
    return dask.dataframe.from_delayed([result], meta=meta, verify_meta=False)


def _extend_eager(frame: Any, job: RowJob) -> Any:
    added, findings = job.compute(_rows(frame, job))
    findings.warn_of_conflict()
    if isinstance(frame, pl.DataFrame) and _POSITION in frame:
        frame = frame.drop(_POSITION)
    return _add(frame, added)


def _part(frame: Any, job: SummaryJob[Any]) -> Any:
    return job.part(_rows(frame, job))


def _finish(whole: Any, job: SummaryJob[Any], like: Any) -> Any:
    return _convert(job.finish(whole), like)


def _header(frame: Any, job: Job) -> list[str]:
    """The frame's column names, once it is known to have those that the job reads."""
    if isinstance(frame, pl.LazyFrame):
        names = frame.collect_schema().names()
    elif isinstance(frame, pl.DataFrame) or _is_dask(frame):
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
    if not series.implementation.is_pandas_like():
        return series.to_polars()
    native = series.to_native()
    native = native.sparse.to_dense() if hasattr(native, "sparse") else native.infer_objects()
    if native.dtype in (np.float64, np.int64):
        return pl.Series(native.to_numpy())
    if native.dtype == object:
        # Spreadsheets give pandas columns that mix numbers and text, which Arrow cannot hold.
        series = nw.from_native(native.astype("string"), series_only=True)
    elif isinstance(series.dtype, nw.Enum):
        # Arrow would forget the order of the categories.
        levels = pl.Series([name_of(level) for level in series.dtype.categories], dtype=pl.String)
        codes = pl.Series(native.cat.codes.to_numpy(), dtype=pl.Int64)
        return levels.gather(codes.replace(-1, None)).cast(pl.Enum(levels))
    return series.to_polars()


def _convert(columns: Columns, like: Any, index: Any = None) -> Any:
    """A frame of the same library as `like`."""
    if isinstance(like, pl.DataFrame):
        return pl.DataFrame(columns)
    if not nw.dependencies.is_pandas_dataframe(like):
        library = nw.get_native_namespace(like)
        return nw.from_arrow(pl.DataFrame(columns).to_arrow(), backend=library).to_native()
    arrays: Columns = {}
    for name, column in columns.items():
        if isinstance(column, pl.Series):
            native = column.alias(name).to_pandas()
            column = (native.astype("boolean") if column.dtype == pl.Boolean else native).array
        elif not column.flags.writeable or any(column is other for other in arrays.values()):
            column = column.copy()  # pandas lets its user write to a column
        arrays[name] = column
    return nw.get_native_namespace(like).DataFrame(arrays, index=index, copy=False)


def _add(native: Any, added: Columns) -> Any:
    if isinstance(native, pl.DataFrame):
        return native.hstack(pl.DataFrame(added))
    if nw.dependencies.is_pandas_dataframe(native):
        both = [native, _convert(added, native, native.index)]
        joined = nw.get_native_namespace(native).concat(both, axis=1)
        joined.attrs, joined.columns.name = native.attrs, native.columns.name
        return joined
    columns = nw.from_native(_convert(added, like=native), eager_only=True).iter_columns()
    return nw.from_native(native, eager_only=True).with_columns(*columns).to_native()
