import time
import zipfile

import openpyxl
import pytest

from search.data.labels import tables
from search.errors import InputError

FILES = ["007.png", "008.png", "010.png"]
PLAIN = "file,patient,label\n007,01,tumor\n008,1,normal\n010,01,tumor\n"


def rows(result):
    return [(sample.path.name, sample.patient, sample.label) for sample in result.samples]


@pytest.mark.parametrize(
    "table",
    [
        PLAIN,
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\r"),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "Kidney study, 2024\n\n" + PLAIN.replace("\n", "\n,,\n\n"),
        "sep=;\nMy title;;\n" + PLAIN.replace(",", ";"),
        "# made by, a script, today\n" + PLAIN,
        PLAIN + PLAIN,
        PLAIN.replace("007,01,tumor", "007\0,01\0,tumor\0"),
        PLAIN.replace("007,01,", "\u200b007,\uff10\uff11,"),
        PLAIN.replace("007,01,tumor", "007,01,tumor."),
        PLAIN.replace("007,01,tumor", "007,01,\uff54umor\u200b"),
        PLAIN.replace("008,1,", "008.0,1.0,"),
        PLAIN.replace("file,patient,label", "File Name,Patient ID,LABEL"),
        ',label,patient,x\n0,"tumor",01,007.PNG\n1,normal,1,C:\\scans\\008.png\n2,tumor ,01,images/010.png\n',
    ],
)
def test_tables_as_people_save_them(labelled, table):
    expected = [("007.png", "01", "tumor"), ("008.png", "1", "normal"), ("010.png", "01", "tumor")]
    assert rows(labelled(FILES, table)) == expected


def test_workbooks_are_read_as_they_are_shown(labelled, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("grades")
    for row in (["Our cohort"], [], ["id", "grade"], [7, 1], [8, 2.0], ["010", 2]):
        sheet.append(row)
    sheet["A4"].number_format = sheet["A5"].number_format = "000"
    book.save(tmp_path / "lab.xlsx")
    result = labelled(FILES, tmp_path / "lab.xlsx", patient="none")
    assert ([sample.label for sample in result.samples], result.ordered) == (["1", "2", "2"], True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "holds no table"),
        ("t.csv", PLAIN.encode("utf-16"), "not UTF-8"),
        ("t.csv", b'file,label\n007,"a\n008,b\n', "quotation marks"),
        ("t.csv", b"file,label\n007,a\n008,carcinoma, NOS\n010,a\n", "more cells"),
        ("t.csv", b"file,label,label\n007,a,b\n008,b,a\n", "--label-column"),
        ("t.csv", b"007,a\n008,b\n010,a\n", "first row must name"),
        ("t.csv", b"file,label\n7,a\n8,b\n", "Leading zeros"),
        ("t.csv", b"file,label\n7,a\n008,b\n010,a\n", "Leading zeros"),
        ("t.csv", b"file,label\n7.0,a\n8.0,b\n", "Leading zeros"),
        ("t.csv", b"file,label\n1.2E+11,a\n008,b\n010,a\n", "spreadsheet has rounded"),
        ("t.csv", b"file,patient,label\n007,1.2E+11,a\n008,1.2E+11,b\n", "spreadsheet has rounded"),
        ("t.csv", b"file,label\nx,a\ny,b\n", "No column"),
        ("t.csv", b"file,grade,stage\n007,1,I\n008,2,II\n", "Candidates: grade, stage"),
        ("t.xlsx", b"file,label\n", "not a readable workbook"),
        ("t.xls", b"", "Save it as .xlsx"),
    ],
)
def test_bad_tables_name_the_cause(labelled, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        labelled(FILES, tmp_path / name, patient="none")


def test_absent_and_oversized_tables(labelled, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot be read"):
        labelled(FILES, tmp_path / "absent.csv")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit"):
        labelled(FILES, tmp_path / "huge.csv")
    monkeypatch.setattr(tables, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="limit of 5 cells"):
        labelled(FILES, PLAIN)


def workbook(path, rows, sheets=1, repeats=1):
    """With `rows`, in XML, as the content of every sheet."""
    book = openpyxl.Workbook()
    for _ in range(sheets - 1):
        book.create_sheet()
    book.save(empty := path.with_name("empty.xlsx"))
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, True, 1) as new:
        for name in old.namelist():
            before, mark, after = old.read(name).partition(b"<sheetData>")
            with new.open(name, "w") as member:
                member.writelines([before, mark, *[rows] * (repeats if mark else 0), after])
    return path


@pytest.mark.parametrize(
    ("rows", "sheets", "repeats", "limit"),
    [
        (b"<row/>" * 200_000, 1, 100, "100 MB"),
        (b'<row><c r="XFD1"><v>1</v></c></row>', 1, 5000, "cells"),
        (b'<row><c r="XFD1"><v>1</v></c></row>', 50, 100, "cells"),
    ],
    ids=["unpacked", "wide", "many sheets"],
)
def test_small_workbooks_that_hold_too_much_are_refused_quickly(tmp_path, rows, sheets, repeats, limit):
    path = workbook(tmp_path / "t.xlsx", rows, sheets, repeats)
    assert path.stat().st_size < 1e6
    started = time.process_time()
    with pytest.raises(InputError, match=f"limit.*{limit}"):
        tables.read_tables(path)
    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    "text", ["1,2\n" * 5_000_001, "a," * 5000 + "a\n" + "1,2\n" * 5000], ids=["long", "wide"]
)
def test_too_many_cells_are_refused_quickly(labelled, text):
    started = time.process_time()
    with pytest.raises(InputError, match="limit of 10,000,000 cells"):
        labelled(FILES, text)
    assert time.process_time() - started < 2


def test_a_damaged_workbook_is_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", b"<row/>")
    content = path.read_bytes()
    start = content.index(b"sheet1.xml") + len("sheet1.xml")
    path.write_bytes(content[:start] + b"\xff" * 20 + content[start + 20 :])
    with pytest.raises(InputError, match="not a readable workbook"):
        tables.read_tables(path)


def test_numeric_ids_as_pandas_and_spreadsheets_write_them(labelled):
    files = ["999/a.png", "1001/a.png"]
    result = labelled(files, "patient,label\n999.0,x\n1001.0,y\n")
    assert rows(result) == [("a.png", "999", "x"), ("a.png", "1001", "y")]
    with pytest.raises(InputError, match="'1,001' where the images have '1001'"):
        labelled(files, 'patient,label\n999,x\n"1,001",y\n')


def test_names_join_whatever_their_accents_spaces_and_dashes(labelled):
    files = ["ne\u0301e 1.png", "a-2.png", "deep/TCGA_AA_0001.png"]
    table = "file,label\nn\u00e9e\u00a01.png,x\na\u20132,y\nTCGA-AA-0001.png,y\n"
    assert [sample.label for sample in labelled(files, table, patient="none").samples] == ["x", "y", "y"]


def test_misspelt_columns_get_the_nearest(labelled):
    with pytest.raises(InputError, match="Did you mean 'label'"):
        labelled(FILES, PLAIN, column="lable")
    with pytest.raises(InputError, match="Did you mean 'patient'"):
        labelled(FILES, PLAIN, patient="patinet")


@pytest.mark.parametrize(
    "mark",
    [
        "",
        "NA",
        "n/a",
        "'--",
        "[Not Available]",
        "not reported",
        "GX",
        "#N/A",
        "not\u00a0reported",
        "Unknown.",
        "\u2014",
    ],
)
def test_missing_marks_and_unmatched_rows_and_images_are_counted(labelled, mark):
    result = labelled([*FILES, "9.png", "11.png"], PLAIN + f"9,3,{mark}\n12,4,tumor\n13,4,tumor\n")
    assert result.classes == ("normal", "tumor")
    assert [file.reason for file in result.excluded] == [
        "its label is missing in the table",
        "no row in the label table",
    ]
    assert "Labels without an image: 2." in result.notes[0]


def test_conflicts_are_refused_within_and_between_tables(labelled):
    with pytest.raises(InputError, match=r"007 \(normal and tumor\)"):
        labelled(FILES, PLAIN + "007,01,normal\n")
    with pytest.raises(InputError, match="Conflicting"):
        labelled(FILES, PLAIN, "file,label\n007,normal\n")
    with pytest.raises(InputError, match="several patients"):
        labelled(FILES, PLAIN + "007,02,tumor\n")


def test_two_spellings_of_one_class_are_no_conflict(labelled):
    table = "patient,stage\n007,IIIA\n007,Stage 3\n007,NA\n008,I\n"
    assert rows(labelled(FILES, table)) == [("007.png", "007", "III"), ("008.png", "008", "I")]


def test_names_that_recur_in_folders_need_paths(labelled):
    files = ["a/1.png", "b/1.png", "c/1.png"]
    with pytest.raises(InputError, match=r"could be a/1\.png, b/1\.png"):
        labelled(files, "file,label\n1.png,x\n", patient="none")
    result = labelled(files, "file,label\n/home/me/a/1.png,x\nb\\1.png,y\n", patient="none")
    assert [(sample.path.parent.name, sample.label) for sample in result.samples] == [("a", "x"), ("b", "y")]


def test_a_table_of_files_does_not_label_their_neighbours(labelled):
    result = labelled(["p1/a.png", "p1/mask.png", "p2/b.png"], "patient,file,label\np1,a,x\np2,b,y\n")
    assert (rows(result), result.level) == ([("a.png", "P1", "x"), ("b.png", "P2", "y")], "image")


def test_patient_folders_join_and_sides_are_kept(labelled):
    result = labelled(["train/p1/1.png", "train/p1/2.png", "test/p2/1.png"], "id,outcome\nP1,x\nP2,y\n")
    assert [(s.patient, s.side) for s in result.samples] == [("P1", "training")] * 2 + [("P2", "test")]
    assert (result.level, result.label_column) == ("patient", "outcome")


def test_numbered_patients_are_not_mistaken_for_numbered_files(labelled):
    files = [(f"{n}.dcm", {"modality": "CT", "patient": patient}) for n, patient in enumerate("2211", 1)]
    body = "1,x\n2,y\n3,x\n4,x\n"
    assert [sample.label for sample in labelled(files, "patient,label\n" + body).samples] == list("yyxx")
    with pytest.raises(InputError, match="one row by file"):
        labelled(files, "id,label\n" + body)


def test_tiles_join_by_slide_and_take_the_tables_patient(labelled):
    files = ["s1__x0_y0.png", "s1__x9_y0.png", "s2__x0_y0.png"]
    result = labelled(files, "case,slide,label\nA,s1.svs,x\nA,s2.svs,y\n")
    assert [(s.slide, s.patient, s.label) for s in result.samples[1:]] == [("s1", "A", "x"), ("s2", "A", "y")]
    assert result.level == "slide"


def test_tcga_slides_join_by_sample_barcode(labelled):
    files = [f"TCGA-CR-7395-{code}A-01-TS1.9f2c__x0_y0.png" for code in ("01", "11")]
    result = labelled(files, "sample,label\nTCGA-CR-7395-01,tumor\nTCGA-CR-7395-11,normal\n")
    assert [(s.patient, s.label) for s in result.samples] == [
        ("TCGA-CR-7395", c) for c in ("tumor", "normal")
    ]


def test_one_table_names_patients_and_another_labels_them(labelled):
    result = labelled(FILES, "patient,grade\nA,G1\nB,G2\n", "file,patient\n007,A\n008,B\n010,A\n")
    assert ([sample.label for sample in result.samples], result.level) == (["G1", "G2", "G1"], "patient")


def test_a_named_patient_column_overrides_dicom(labelled):
    files = [(name, {"modality": "CT", "patient": "SITE"}) for name in FILES]
    result = labelled(files, PLAIN.replace("patient", "Who"), patient="who")
    assert [sample.patient for sample in result.samples] == ["01", "1", "01"]


def test_a_pattern_is_not_taken_for_an_unnamed_column(labelled):
    result = labelled(["a_1.png", "a_2.png"], ",file,label\n0,a_1,x\n1,a_2,y\n", patient="^([^_]+)_")
    assert [sample.patient for sample in result.samples] == ["A", "A"]
