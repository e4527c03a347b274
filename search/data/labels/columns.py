"""Which column of a table holds what, as far as its name tells."""

import re
from collections.abc import Callable, Sequence

from search.data.labels.spelling import plain
from search.data.labels.tables import Table, is_missing
from search.errors import InputError, nearest, some

_ID = r"(?: ?(?:id|ids|no|nr|number|code|barcode|name|identifier))?"
_PATIENT = [
    re.compile(rf"(?:bcr )?(?:patient|pat|pt){_ID}|pid|mrn"),
    re.compile(rf"(?:subject|participant|person|donor){_ID}"),
    re.compile(r"(?:cases? )?submitter id"),
    re.compile(rf"(?:cases )?case{_ID}"),
]
_KEY = re.compile(r"(?:id|barcode|name|path|file|image|img|slide|patient|subject|case|folder)s?\b")
_LABEL = re.compile(r"(?:class )?(?:label|class|target)s?(?: name)?")
_AJCC = re.compile(r"ajcc pathologic(?:al)? (?:tumou?r )?stage$")
_LABEL_LIKE = re.compile(
    r"\b(?:label|class|target|grade|stage|gleason|isup|diagnosis|category|subtype|histology)\b"
)
_MOST_CLASSES = 30


def words(name: str) -> str:
    """A column's name in lower case, with single spaces for all punctuation."""
    return " ".join(re.findall(r"[^\W_]+", plain(name).casefold()))


def is_key_name(name: str) -> bool:
    return bool(_KEY.search(words(name))) or is_patient_name(name)


def is_patient_name(name: str) -> bool:
    return any(pattern.fullmatch(words(name)) for pattern in _PATIENT)


def is_label_name(name: str) -> bool:
    return bool(_LABEL_LIKE.search(words(name)))


def find(table: Table, name: str) -> int | None:
    """The column of that name, whatever its case and punctuation, and with or without GDC's prefix."""
    spellings: list[Callable[[str], str]] = [str.strip, str.casefold]
    # Without its punctuation, a --patient pattern could pass for a column.
    if words(name) and not set(name) & set("\\^$*+?[|"):
        spellings += [words, lambda text: words(text.rpartition(".")[2])]
    for spelling in spellings:
        found = [index for index, column in enumerate(table.header) if spelling(column) == spelling(name)]
        if len({table.columns[index] for index in found}) > 1:
            raise InputError(f"{table.name} has {len(found)} different columns called '{name}'. Rename one.")
        if found:
            return found[0]
    return None


def patient_column(table: Table) -> int | None:
    names = [words(name) for name in table.header]
    found = (index for pattern in _PATIENT for index, name in enumerate(names) if pattern.fullmatch(name))
    return next(found, None)


def named_label_columns(tables: Sequence[Table], name: str) -> dict[Table, int]:
    found = {table: index for table in tables if (index := find(table, name)) is not None}
    if not found:
        names = [column for table in tables for column in table.header]
        raise InputError(
            f"There is no column '{name}' in {some(t.name for t in tables)}. {nearest(name, names)}"
        )
    return found


def evident_label_columns(keys: dict[Table, int]) -> dict[Table, int]:
    """The label column of each table that has one, given its key column. Refuses to choose among several."""
    candidates = {table: _candidates(table, key) for table, key in keys.items()}
    names = {words(table.header[index]) for table, found in candidates.items() for index in found}
    one_each = all(len(found) <= 1 for found in candidates.values())
    if names and one_each and (len(names) == 1 or all(_AJCC.search(name) for name in names)):
        return {table: found[0] for table, found in candidates.items() if found}
    offered = [table.header[index] for table, found in candidates.items() for index in found] or [
        name for table, key in keys.items() for index, name in enumerate(table.header) if index != key
    ]
    raise InputError(
        f"Say which column of {some(table.name for table in keys)} holds the labels, with --label-column. "
        f"Candidates: {some(dict.fromkeys(offered), 30)}. (The first row must name the columns.)"
    )


def _candidates(table: Table, key: int) -> list[int]:
    names = {index: words(name) for index, name in enumerate(table.header) if index != key and name}
    likely = [
        index
        for index, name in names.items()
        if _LABEL_LIKE.search(name)
        and 0 < sum(not is_missing(cell) for cell in set(table.columns[index])) <= _MOST_CLASSES
    ]
    from_gdc = any(name in ("submitter id", "case submitter id") for name in map(words, table.header))
    return (
        [index for index, name in names.items() if _LABEL.fullmatch(name)]
        or [i for i in likely if _AJCC.search(names[i]) or (from_gdc and names[i] == "tumor stage")]
        or likely
        # In a table of two columns, the second is the label unless it is another ID or the header is missing.
        or [
            index
            for index, name in names.items()
            if len(names) == 1 and not is_key_name(name) and table.header[index] not in table.columns[index]
        ]
    )
