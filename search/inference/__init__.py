"""From an encoded image to class probabilities.

Training decodes through this package, and a copy of it travels inside every registered model under another
name. So it imports its own modules relatively, and nothing else of the project.
"""

ARTIFACT = "classifier"
"""The name of the classifier's folder among a registered model's artifacts."""
MANIFEST = "manifest.json"
MET = "cohort.json"
"""Keyed hashes of the patients and images that the model was trained and tested on."""
SCORES = "scores.json"
