"""DuckDB views over a version, or over the tables as they are now."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from robomind_assets.contract.defaults import DATABASE
from robomind_assets.contract.field_maps import Choice
from robomind_assets.errors import MissingExtraError, SettingError, WarehouseError

if TYPE_CHECKING:
    import duckdb

Scan = Callable[[Sequence[str]], Iterator[pa.Table]]


def connect(
    warehouse: str | os.PathLike[str],
    tag: str | None = None,
    database: str = DATABASE,
    *,
    unpublished: bool = False,
    robot: Choice | None = None,
) -> "duckdb.DuckDBPyConnection":
    """It has the views `episode`, `frame` (without images), `step`, `stat` and `info`."""
    try:
        import duckdb
    except ImportError as error:
        raise MissingExtraError("duckdb") from error
    # A LeRobot scan needs no pypaimon.
    from robomind_assets.analysis.views import relations
    from robomind_assets.lake.view import open_view

    view, connection = open_view(warehouse, tag, database, unpublished, robot), duckdb.connect()
    for name, relation in relations(view).items():
        connection.register(name, _lazy(*relation))
    return connection


def run_query(
    sql: str,
    warehouse: str,
    tag: str | None,
    database: str,
    unpublished: bool = False,
    robot: Choice | None = None,
) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """Column names, and rows as they arrive."""
    connection = connect(warehouse, tag, database, unpublished=unpublished, robot=robot)
    import duckdb

    def explained(step: Callable[[], Any]) -> Any:
        try:
            return step()
        except duckdb.Error as error:
            # DuckDB passes on an error of our scan as text, with its traceback.
            if ours := re.search(r"(?:Damage|Warehouse)Error: (.*)", str(error)):
                raise WarehouseError(ours[1]) from error
            raise SettingError(
                f"{error}\nThe views are episode, frame, step, stat and info."
            ) from error

    def rows() -> Iterator[tuple[Any, ...]]:
        with connection:
            while batch := explained(lambda: connection.fetchmany(4096)):
                yield from batch

    explained(lambda: connection.execute(sql))
    return [column[0] for column in connection.description or ()], rows()


def _lazy(full_schema: pa.Schema, scan: Scan) -> Any:
    """DuckDB asks an Arrow Dataset for just the columns and rows that a query uses."""
    import pyarrow.dataset

    class Scanner:
        def __init__(self, columns: Sequence[str] | None = None, filter: Any = None) -> None:
            self._columns, self._filter = columns or full_schema.names, filter

        def to_reader(self) -> pa.RecordBatchReader:
            schema = pa.schema(map(full_schema.field, self._columns))
            return pa.RecordBatchReader.from_batches(schema, self._batches())

        def _batches(self) -> Iterator[pa.RecordBatch]:
            # An Arrow expression tells its columns only by printing them.
            tested = set(re.findall(r"\w+", str(self._filter))) & set(full_schema.names)
            for rows in scan(list(tested.union(self._columns))):
                matching = rows if self._filter is None else rows.filter(self._filter)
                yield from matching.select(self._columns).to_batches()

    class View(pyarrow.dataset.Dataset):  # type: ignore[misc]
        schema = full_schema

        def __init__(self) -> None:
            pass

        def scanner(self, **request: Any) -> Scanner:
            return Scanner(**request)

    return View()
