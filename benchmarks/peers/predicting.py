"""Plain Keras on a folder of images: predicting.py IMAGES OUT.csv NETWORK.keras..., run one after another."""

import csv
import os
import sys

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import keras

BATCH = 64  # the fastest of 8 to 128, for both networks

images, out, *files = sys.argv[1:]
parts = [keras.saving.load_model(file, compile=False) for file in files]
network = parts[0] if len(parts) == 1 else keras.Sequential(parts)
# It decodes on all cores, and prefetches.
batches = keras.utils.image_dataset_from_directory(
    images, labels=None, image_size=parts[0].input_shape[1:3], batch_size=BATCH, shuffle=False
)
probabilities = network.predict(batches, verbose=0)
with open(out, "w", newline="") as table:  # noqa: PTH123
    csv.writer(table).writerows(
        [path, *row] for path, row in zip(batches.file_paths, probabilities, strict=True)
    )
