"""Reading label tables as people download or save them. Every cell stays text."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from statistics import mode
from typing import Any

from search.data.labels.spelling import plain
from search.errors import InputError

MAX_BYTES = 100_000_000
MAX_CELLS = 10_000_000
_HEAD_ROWS = 50
_MISSING = re.compile(
    r"(?i)|'?-+|[.?]+|n\.?/?a\.?|<na>|#n/a|#[a-z/0]+[!?]|nan|null|none|nil|missing|unk|unknown|pending|tbd"
    r"|\[[a-z ]+\]|not[ _](?:available|applicable|reported|evaluated|assessed|known|done|specified|staged)"
    r"|not allowed to collect|cannot be assessed|unstaged|(?:stage|grade)[ _]?x|[pc]?[gtnm]x"
)

Row = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """The file, and the sheet where a workbook has several."""
    header: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    """Equally long, in the order of the header."""


def is_missing(cell: str) -> bool:
    text = " ".join(plain(cell).split())
    return bool(_MISSING.fullmatch(text) or _MISSING.fullmatch(text.removesuffix(".")))


def whole_number(cell: str) -> str:
    """pandas saves 12 as 12.0 in a column that has gaps."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdigit() else cell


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


def _check_cells(name: object, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{name} is over the limit of {MAX_CELLS:,} cells. Keep only the ID and label columns."
        )


def _filled(rows: Iterable[Iterable[str]]) -> list[Row]:
    return list(filter(any, (tuple(map(str.strip, row)) for row in rows)))


def _text_rows(path: Path) -> list[Row]:
    try:
        # Fixed-width exports pad their cells with NULs.
        text = path.read_text(encoding="utf-8-sig").replace("\0", "")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or as .xlsx.") from None
    head = list(islice(filter(str.strip, io.StringIO(text)), _HEAD_ROWS))
    try:
        separator = max("\t;,|", key=lambda separator: _regularity(head, separator))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV or TSV table: {error}.") from None
    _check_cells(path, text.count(separator) + text.count("\n"))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return _filled(reader)
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Check the quotation marks.") from None


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines split into the commonest number of cells, and that number."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _sheets(path: Path) -> dict[str, list[Row]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        # openpyxl warns of the styles and drop-down lists that it would lose on saving.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            names = [f"{path}, sheet '{sheet.title}'" if len(sheets) > 1 else str(path) for sheet in sheets]
            return dict(zip(names, _rows_by_sheet(path, sheets), strict=True))
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, SyntaxError, TypeError):
        raise InputError(
            f"{path} is not a readable workbook. Save it again, without a password, as .xlsx or CSV UTF-8."
        ) from None


def _rows_by_sheet(path: Path, sheets: list[Any]) -> list[list[Row]]:
    # One far cell makes a row 16,384 long, so all are counted before any is looked at.
    cells, kept = 0, []
    for sheet in sheets:
        # Some programs write a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        rows = []
        for row in sheet.iter_rows():
            _check_cells(path, cells := cells + (len(row) or 1))
            if row:
                rows.append(row)
        kept.append(rows)
    return [_filled(map(_shown, row) for row in rows) for rows in kept]


def _shown(cell: Any) -> str:
    """A cell as the user sees it: the number 7 formatted as 000 is the ID 007."""
    value = cell.value
    if type(value) in (int, float) and float(value).is_integer():
        padded = set(cell.number_format) == {"0"}
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    return "" if value is None else str(value)


def _table(name: str, rows: list[Row]) -> Table | None:
    start = _header_row(rows[:_HEAD_ROWS])
    if start is None:
        return None
    header, body = rows[start], rows[start + 1 :]
    # TCGA's biotab files follow the header with other names for the columns and a row of CDE codes.
    if len(body) > 1 and any(cell.upper().startswith("CDE_ID") for cell in body[1]):
        body = body[2:]
    width = len(header)
    _check_cells(name, width * len(body))
    body = [row if len(row) >= width else row + ("",) * (width - len(row)) for row in body if row != header]
    if not body:
        return None
    _refuse_shifted_rows(name, width, body)
    return Table(name, header, tuple(tuple(map(itemgetter(index), body)) for index in range(width)))


def _header_row(rows: list[Row]) -> int | None:
    """The first row that is about as full as most rows, which titles and comments above it are not."""
    filled = {
        # A column of row numbers comes first and has no name.
        index: sum(map(bool, row[1:])) + 1
        for index, row in enumerate(rows)
        if sum(map(bool, row)) > 1 and (row[0] == "#" or not row[0].startswith("#"))
    }
    return next((index for index, count in filled.items() if count >= 0.75 * mode(filled.values())), None)


def _refuse_shifted_rows(name: str, width: int, body: Sequence[Row]) -> None:
    if long := next((row for row in body if len(row) > width and any(row[width:])), None):
        raise InputError(
            f"{name}: the row that starts with '{long[0]}' has more cells than the header's {width}. "
            "Name every column, and put quotation marks around cells that contain the separator."
        )
