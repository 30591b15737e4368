"""CSV files as people and spreadsheets save them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import NamedTuple, TextIO

from robomind_assets.errors import SettingError
from robomind_assets.source.small_files import read_bytes

# A row and a reason for each of RoboMIND's 107,000 episodes come to about 12 MB.
MAX_SHEET_BYTES = 16 * 2**20
_MAX_TITLE_LINES = 100
_SEPARATORS = ",;\t|"
# A spreadsheet runs text that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class SheetRow(NamedTuple):
    where: str
    """File and line, for messages."""
    cells: dict[str, str]
    """Those with text, by lower-case column name. A third column without a name is `column 3`."""


def read_sheet(
    path: str | os.PathLike[str], required: Sequence[str | tuple[str, ...]]
) -> Iterator[SheetRow]:
    """The rows below the header that has the required columns. Of a tuple, any one will do."""
    choices = [(names,) if isinstance(names, str) else names for names in required]
    lines = io.TextIOWrapper(io.BytesIO(read_bytes(path, MAX_SHEET_BYTES)), encoding="utf-8-sig")
    try:
        for number, line in enumerate(islice(lines, _MAX_TITLE_LINES), 1):
            for separator in _SEPARATORS:
                header = _as_header(line, separator)
                if all(set(names).intersection(header) for names in choices):
                    yield from _read_rows(str(path), lines, number, separator, header)
                    return
    except UnicodeDecodeError as error:
        raise SettingError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    wanted = ", ".join("/".join(names) for names in choices)
    raise SettingError(f"{path} has no header row with the columns {wanted}. Add one.")


def _as_header(line: str, separator: str) -> list[str]:
    if len(line) > csv.field_size_limit() or "\0" in line:  # `csv` would raise.
        return []
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    names = ("_".join(cell.lower().replace("-", " ").split()) for cell in cells)
    return [name or f"column {number}" for number, name in enumerate(names, 1)]


def _read_rows(
    path: str, lines: Iterable[str], start: int, separator: str, header: list[str]
) -> Iterator[SheetRow]:
    if repeated := [name for name, count in Counter(header).items() if count > 1]:
        raise SettingError(f"{path} has the column {repeated[0]} twice. Remove one.")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in filter(any, reader):
            texts = list(map(str.strip, row))
            where = f"{path}, line {start + reader.line_num}"
            if any(texts[len(header) :]):
                raise SettingError(
                    f"{where} has more cells than the header. Quote text that holds {separator!r}."
                )
            pairs = zip(header, texts, strict=False)
            if cells := {name: _unguarded(text) for name, text in pairs if text}:
                yield SheetRow(where, cells)
    except csv.Error as error:
        raise SettingError(
            f"{path}, line {start + reader.line_num} is not CSV ({error}). Check its quotes."
        ) from error


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[0] == "'" and _FORMULA.match(cell) else cell


def write_sheet(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def guarded(cell: object) -> object:
        if isinstance(cell, tuple):
            return list(cell)
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    # `csv` quotes text with a carriage return only if its lines end in one.
    unix_lines = SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n"))
    writer = csv.writer(unix_lines, lineterminator="\r\n")
    writer.writerow(map(guarded, header))
    writer.writerows(map(guarded, row) for row in rows)
