import re
from collections import Counter

import pytest

from search.errors import InputError

BIOTAB = "nationwidechildrens.org_clinical_patient_{}.txt"


def files_in(folder):
    return [str(path.relative_to(folder)) for path in folder.rglob("*.*")]


def patients_by_class(result):
    return Counter(label for label, _ in {(sample.label, sample.patient) for sample in result.samples})


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("name", "column", "counts"),
    [
        (BIOTAB.format("kirp"), "ajcc_pathologic_tumor_stage", [173, 23, 52, 15, 28]),
        ("gdc_kirc/clinical.tsv", "tumor_stage", [269, 57, 125, 83, 3]),
        ("cbioportal_kirc/data_clinical_patient.txt", "AJCC_PATHOLOGIC_TUMOR_STAGE", [249, 54, 126, 83, 0]),
        ("gdc_lihc/clinical.tsv", "diagnoses.ajcc_pathologic_stage", [175, 87, 86, 5, 24]),
    ],
)
def test_clinical_forms(labelled, real_data, name, column, counts, named):
    table = real_data / "clinical" / name
    barcodes = set(re.findall(r"(?m)(?:^|\t)(TCGA-\w\w-\w{4})\t", table.read_text()))
    result = labelled([f"{barcode}_1.png" for barcode in barcodes], table, column=column if named else None)
    assert (result.classes, result.level, result.label_column) == (
        ("I", "II", "III", "IV"),
        "patient",
        column,
    )
    assert [*map(patients_by_class(result).get, result.classes), len(result.excluded)] == counts


def test_lgg_grades(labelled, real_data):
    files = files_in(real_data / "lgg_mri")
    result = labelled(files, real_data / "clinical" / BIOTAB.format("lgg"), column="tumor_grade")
    assert patients_by_class(result) == {"G2": 51, "G3": 58}
    with pytest.raises(InputError, match=r"110 folders.*look like patients"):
        labelled(files)


@pytest.mark.parametrize(("name", "patients"), [("idc_breast", 206), ("prostate_gleason", 123)])
def test_suggested_patterns(labelled, real_data, name, patients):
    files = files_in(real_data / name)
    with pytest.raises(InputError) as refusal:
        labelled(files)
    result = labelled(files, patient=re.search(r"suggest --patient '(.+?)',", str(refusal.value))[1])
    assert len({sample.patient for sample in result.samples}) == patients
