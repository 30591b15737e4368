"""CSV files as people and spreadsheets save them."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from robomind_assets.errors import SettingError

MAX_SHEET_BYTES = 64 * 2**20
_SEPARATORS = ",;\t|"
# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class SheetRow(NamedTuple):
    where: str
    """File and line, for messages."""
    cells: dict[str, str]


def read_sheet(path: str | os.PathLike[str], required: Collection[str]) -> list[SheetRow]:
    """The rows below the header that has the required columns, by lower-case column name."""
    try:
        if Path(path).expanduser().stat().st_size > MAX_SHEET_BYTES:
            raise SettingError(f"{path} is over {MAX_SHEET_BYTES:,} bytes. Split it.")
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise SettingError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error

    lines = io.StringIO(text).readlines()
    for at, line in enumerate(lines):
        if not all(name.split("_")[0] in line.lower() for name in required):
            continue
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            header = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
            if set(required) <= set(header):
                return _read_rows(str(path), lines, at + 1, separator, header)
    raise SettingError(f"{path} has no header row with the columns {', '.join(required)}. Add one.")


def _read_rows(
    path: str, lines: list[str], start: int, separator: str, header: list[str]
) -> list[SheetRow]:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise SettingError(f"{path} has the column {min(repeated)} twice. Remove one.")
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    try:
        for raw_cells in reader:
            cells = [_unguarded(cell.strip()) for cell in raw_cells]
            where = f"{path}, line {start + reader.line_num}"
            if any(cells[len(header) :]):
                raise SettingError(
                    f"{where} has more cells than the header. Quote text that holds {separator!r}."
                )
            if any(cells):
                cells += [""] * (len(header) - len(cells))
                rows.append(SheetRow(where, dict(zip(header, cells, strict=False))))
    except csv.Error as error:
        raise SettingError(
            f"{path}, line {start + reader.line_num} is not CSV ({error}). Check its quotes."
        ) from error
    return rows


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def write_sheet(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def guarded(cell: object) -> object:
        if isinstance(cell, tuple):
            return list(cell)
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(guarded, header))
    writer.writerows(map(guarded, row) for row in rows)
