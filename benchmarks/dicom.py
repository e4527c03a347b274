"""From DICOM files to windowed, resized arrays with patient IDs, beside a plain pydicom loop."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import generate_uid

from benchmarks.measuring import Bench, Timing, timed

FILES = 5000
SLICES = 100
SIZE = 256
PEER = Path(__file__).with_name("peers") / "dicom_loop.py"
OURS = """
import sys
from pathlib import Path
import numpy as np
from search.data import pixels
from search.data.finding import find
from search.data.samples import Reading
from search.space.data import DataSettings
from search.space.tiles import TileSettings

settings = DataSettings(slices_per_patient=int(sys.argv[3]))
samples = find([Path(sys.argv[1])], Reading(settings, TileSettings(), Path("cache"))).samples
images = [image for image, *_ in pixels.decoded(samples, int(sys.argv[2]), settings.ct_window)]
print(len(images), len({sample.patient for sample in samples}), sum(int(i[::8, ::8].sum()) for i in images))
"""


def measure(bench: Bench) -> Iterator[Timing]:
    scans = bench.scratch / f"scans-{FILES}"
    if not scans.exists():
        _generate(sorted((bench.data / "lung_ct").glob("*.dcm")), scans)
    for path in scans.glob("*/*"):  # so that neither side pays for a cold disk
        path.read_bytes()
    seconds, ours = timed(sys.executable, "-c", OURS, scans, SIZE, SLICES, folder=bench.scratch)
    peer_seconds, theirs = timed(sys.executable, PEER, scans, SIZE, folder=bench.scratch)
    (images, patients, brightness), expected = ([*map(int, out.split())] for out in (ours, theirs))
    # The two round some halves in opposite directions.
    if [images, patients] != expected[:2] or not np.isclose(brightness, expected[2], rtol=0.005):
        raise RuntimeError(f"The two sides read different things: {ours} and {theirs}")
    work = f"Read {images:,} CT slices of {patients} patients"
    yield Timing(work, seconds, peer_seconds, "a pydicom loop")


def _generate(slices: list[Path], scans: Path) -> None:
    """A series for each patient: a real slice with its own header, shifted and with a little noise."""
    rng = np.random.default_rng(0)
    unfinished = scans.with_suffix(".partial")
    for patient in range(FILES // SLICES):
        image = pydicom.dcmread(slices[patient % len(slices)])
        stored = image.pixel_array
        image.PatientID = f"LUNG-{patient:03d}"
        image.StudyInstanceUID, image.SeriesInstanceUID = generate_uid(), generate_uid()
        (folder := unfinished / image.PatientID).mkdir(parents=True, exist_ok=True)
        noise = rng.integers(0, 4, stored.shape, stored.dtype) * ((stored > 0) & (stored < 4000))
        for number in range(SLICES):
            image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
            image.InstanceNumber = number + 1
            image.ImagePositionPatient[2] = -2.5 * number
            image.PixelData = np.roll(stored + noise, number - SLICES // 2, axis=0).tobytes()
            image.save_as(folder / f"{number:03d}.dcm")
    unfinished.rename(scans)
