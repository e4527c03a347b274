"""Reading label tables as people download or save them. Every cell stays text."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

from search.errors import InputError

MAX_BYTES = 100_000_000
MAX_CELLS = 10_000_000
_HEAD_ROWS = 50
_MISSING = re.compile(
    r"(?i)|'?-+|[–—.?]+|n\.?/?a\.?|<na>|#n/a|#[a-z/0]+[!?]|nan|null|none|nil|missing|unk|unknown|pending|tbd"
    r"|\[[a-z ]+\]|not[ _](?:available|applicable|reported|evaluated|assessed|known|done|specified|staged)"
    r"|not allowed to collect|cannot be assessed|unstaged|(?:stage|grade)[ _]?x|[pc]?[gtnm]x"
)


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """The file, and the sheet where a workbook has several."""
    header: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    """Equally long, in the order of the header."""


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def read_tables(path: Path) -> list[Table]:
    """The table in a text file, or one for each visible sheet of a workbook that holds one."""
    try:
        _check_size(path, path.stat().st_size)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or CSV UTF-8.")
        sheets = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else {str(path): _text_rows(path)}
    except OSError as error:
        raise InputError(f"The label table {path} cannot be read: {error.strerror or error}.") from None
    tables = [table for name, rows in sheets.items() if (table := _table(name, rows))]
    if not tables:
        raise InputError(
            f"{path} holds no table. It needs a header row and at least two columns, an ID and a label, "
            "separated by commas, semicolons or tabs."
        )
    return tables


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 1e6:,.0f} MB; the limit for a label table is {MAX_BYTES // 10**6} MB. "
            "Keep only the ID and label columns."
        )


def _filled_rows(path: Path, rows: Iterable[list[str]]) -> list[list[str]]:
    kept, cells = [], 0
    for row in rows:
        cells += len(row) or 1
        if cells > MAX_CELLS:
            raise InputError(
                f"{path} is over the limit of {MAX_CELLS:,} cells. Keep only the ID and label columns."
            )
        if any(row := [cell.strip() for cell in row]):
            kept.append(row)
    return kept


def _text_rows(path: Path) -> list[list[str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or as .xlsx.") from None
    head = list(islice(filter(str.strip, io.StringIO(text)), _HEAD_ROWS))
    try:
        separator = max("\t;,|", key=lambda separator: _regularity(head, separator))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV or TSV table: {error}.") from None
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return _filled_rows(path, reader)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check the quotation marks.") from None


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines split into the commonest number of cells, and that number."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {
                f"{path}, sheet '{sheet.title}'" if len(sheets) > 1 else str(path): _filled_rows(
                    path, _sheet_rows(sheet)
                )
                for sheet in sheets
            }
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, TypeError):
        raise InputError(f"{path} is not a readable workbook. Save it again as .xlsx or CSV UTF-8.") from None


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    # Some programs write a wrong size, which would cut the sheet short.
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        yield [_shown(cell) for cell in row]


def _shown(cell: Any) -> str:
    """A cell as the user sees it: the number 7 formatted as 000 is the ID 007."""
    value = cell.value
    if type(value) in (int, float) and float(value).is_integer():
        padded = set(cell.number_format) == {"0"}
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    return "" if value is None else str(value)


def _table(name: str, rows: list[list[str]]) -> Table | None:
    start = _header_row(rows[:_HEAD_ROWS])
    if start is None:
        return None
    header, body = rows[start], rows[start + 1 :]
    # TCGA's biotab files follow the header with other names for the columns and a row of CDE codes.
    if len(body) > 1 and any(cell.upper().startswith("CDE_ID") for cell in body[1]):
        body = body[2:]
    width = len(header)
    body = [row + [""] * (width - len(row)) for row in body if row != header]
    if not body:
        return None
    columns = tuple(zip(*body, strict=False))[:width]
    _refuse_shifted_rows(name, width, body)
    return Table(name, tuple(header), columns)


def _header_row(rows: list[list[str]]) -> int | None:
    """The first row that is about as full as most rows, which titles and comments above it are not."""
    filled = {
        # A column of row numbers comes first and has no name.
        index: sum(map(bool, row[1:])) + 1
        for index, row in enumerate(rows)
        if sum(map(bool, row)) > 1 and (row[0] == "#" or not row[0].startswith("#"))
    }
    return next((index for index, count in filled.items() if count >= 0.75 * mode(filled.values())), None)


def _refuse_shifted_rows(name: str, width: int, body: Sequence[list[str]]) -> None:
    if long := next((row for row in body if any(row[width:])), None):
        raise InputError(
            f"{name}: the row that starts with '{long[0]}' has more cells than the header's {width}. "
            "Name every column, and put quotation marks around cells that contain the separator."
        )
