import pytest

from search.errors import InputError


def test_the_top_folder_is_the_class_at_any_depth_and_order_is_kept(labelled):
    result = labelled(["b/x/y/1.png", "a/2.png", "b/3.png", "stray.png"], patient="none")
    assert [sample.label for sample in result.samples] == ["b", "a", "b"]
    assert [(file.path.name, file.reason) for file in result.excluded] == [
        ("stray.png", "not in a class folder")
    ]
    assert (result.classes, result.ordered, result.level) == (("a", "b"), False, "image")


def test_spellings_of_a_class_are_one_and_missing_marks_are_folder_names_like_any(labelled):
    files = [
        "Tumor/1.png",
        "Tumor/2.png",
        "tumor /3.png",
        "NA/4.png",
        "None/5.png",
        "HER2+/6.png",
        "HER2-/7.png",
    ]
    assert labelled(files, patient="none").classes == ("HER2+", "HER2-", "NA", "None", "Tumor")


@pytest.mark.parametrize(
    "layout", ["{side}/{name}/1.png", "{name}/{side}/1.png", "kmc/{side}/{name}/p/1.png"]
)
@pytest.mark.parametrize(
    "sides",
    [
        ("Training", "Validation", "Test"),
        ("train", "val", "TESTING"),
        ("train_set", "valid", "hold-out"),
        ("1_trainset", "2_dev", "3_test_images"),
        ("kidney_train", "kidney_val", "kidney_test"),
    ],
)
def test_own_sides(labelled, layout, sides):
    files = [layout.format(side=side, name=name) for side in sides for name in ("grade0", "grade1")]
    result = labelled(files, patient="none")
    assert result.classes == ("grade0", "grade1")
    assert [sample.side for sample in result.samples[::2]] == ["training", "validation", "test"]


def test_classes_that_only_sound_like_sides(labelled):
    result = labelled(["testis/1.png", "Pap test positive/2.png"], patient="none")
    assert len(result.classes) == 2
    assert {sample.side for sample in result.samples} == {None}


def test_a_test_folder_beside_class_folders(labelled):
    result = labelled(["a/1.png", "b/2.png", "test/a/3.png", "test/4.png"], patient="none")
    assert [(sample.label, sample.side) for sample in result.samples] == [
        ("a", None),
        ("b", None),
        ("a", "test"),
    ]


def test_folders_beside_the_sides_are_not_classes(labelled):
    result = labelled(["train/a/1.png", "train/b/2.png", "masks/3.png"], patient="none")
    assert result.classes == ("a", "b")
    assert "outside the training" in result.excluded[0].reason


def test_patient_then_class(labelled):
    result = labelled([f"{patient}/{name}/1.png" for patient in (10253, 10254, 8863) for name in "01"])
    assert result.classes == ("0", "1")
    assert [sample.patient for sample in result.samples[::2]] == ["10253", "10254", "8863"]


def test_class_then_patient_or_magnification(labelled):
    files = [f"{name}/{zoom}/1.png" for name in ("adenosis", "ductal", "lobular") for zoom in ("40X", "100X")]
    assert labelled(files, patient="none").classes == ("adenosis", "ductal", "lobular")


def test_either_level_could_be_the_classes_until_the_user_says(labelled):
    files = [f"{patient}/{name}/1.png" for patient in ("ann", "bo", "cy") for name in ("tumor", "normal")]
    with pytest.raises(InputError, match="outer folders"):
        labelled(files, patient="none")
    assert labelled(files, patient="^([^/]+)/").classes == ("normal", "tumor")


@pytest.mark.parametrize("patient", [None, "none"])
@pytest.mark.parametrize(
    "layout", ["TCGA_CS_494{}_1996/a{}.png", "patient{}/a{}.png", "patient{}/T{}/a.png", "P00{}/scan{}/a.png"]
)
def test_patients_are_never_classes(labelled, layout, patient):
    with pytest.raises(InputError, match=r"look like patients.*--labels"):
        labelled([layout.format(n, image) for n in range(4) for image in (1, 2)], patient=patient)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["a/1.png", "A/2.png"], "two classes"),
        (["1.png", "2.png"], "not in class folders"),
        (["all/a/1.png", "all/b/2.png"], "--data '/study/images/all'"),
    ],
)
def test_too_few_classes(labelled, files, message):
    with pytest.raises(InputError, match=message):
        labelled(files, patient="none")


def test_scans_in_class_folders_are_labelled_by_patient(labelled):
    files = [
        (f"{name}/IM1", {"modality": "CT", "patient": patient, "slide": name})
        for name, patient in zip(("benign", "malignant"), "AB", strict=True)
    ]
    assert labelled(files).level == "patient"
