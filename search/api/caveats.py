"""What must be said wherever a score is shown. No patient or file is named."""

from search.api.results import Checked
from search.data.labels.patients import FROM_SLIDES
from search.errors import some
from search.scoring.scores import LEAST_PATIENTS, Scores
from search.space.choosing import DecisionSettings

NOT_SEPARATED = (
    "Patients were not separated (--patient none): scores hold only if the images are independent."
)


def caveats(checked: Checked, test: Scores, decision: DecisionSettings) -> list[str]:
    data = checked.data
    notes = ["The data is synthetic."] * data.synthetic + of_scores(test, data.patients_from) + data.warnings
    for metric, least in (("recall", decision.least_recall), ("specificity", decision.least_specificity)):
        if least and (reached := test.classes[str(checked.positive)][metric]).value < least:
            notes.append(
                f"The threshold aims at a {metric} of {least}, but on the test set it gives {reached}."
            )
    if checked.plan.test_images < data.test_images:
        notes.append(
            f"Only {checked.plan.test_images:,} of the {data.test_images:,} test images were scored."
        )
    return notes


def of_scores(test: Scores, patients_from: str | None) -> list[str]:
    notes = []
    if patients_from is None:
        notes.append(NOT_SEPARATED)
    elif FROM_SLIDES in patients_from:
        notes.append("Each slide counted as one patient: scores hold only if no patient has several.")
    if few := [f"{name} ({count})" for name, count in test.patients.items() if count < LEAST_PATIENTS]:
        notes.append(
            f"Classes with under {LEAST_PATIENTS} test {'patients' if patients_from else 'images'} have no "
            f"interval of their own, and make the overall ones unreliable: {some(few)}."
        )
    return notes
