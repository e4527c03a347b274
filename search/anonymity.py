"""Which DICOM patient IDs name a person, in scans and slides alike."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

PERSON_TAGS = ("PatientID", "PatientName", "PatientBirthDate")
MOST_STUDIES, _MOST_IDENTITIES = 3, 2
"""More than this under one ID is more likely an anonymiser's doing than a history or a corrected name."""
_PLACEHOLDER = re.compile(
    r"(?i)[\W_]*(?:anon(?:ym(?:ous|i[sz]ed)?)?|de-?identified|removed|unknown|none|null|n/?a|x+|no[ _]?id"
    r"|patient[ _]?(?:id)?|id)?[\W_]*"
)

Identity = tuple[str, str]
"""Name and date of birth, which only serve to tell whether an ID is one person's."""


def is_placeholder(text: str) -> bool:
    return _PLACEHOLDER.fullmatch(text) is not None


def person_in(header: Any) -> tuple[str | None, Identity]:
    """A pydicom header's patient ID, unless that is blank or a placeholder, and its identity."""
    patient, name, born = (str(header.get(tag) or "").strip() for tag in PERSON_TAGS)
    return None if is_placeholder(patient) else patient, (name, born)


def shared_ids(people: Iterable[tuple[str | None, Identity]]) -> set[str | None]:
    """The IDs that an anonymiser gave to different people."""
    identities = Counter(patient for patient, _ in set(people))
    return {patient for patient, count in identities.items() if count > _MOST_IDENTITIES}
