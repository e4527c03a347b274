from patches import load
from search.slides.folder import RECORD
from search.slides.tiling import tile_slides
from search.space.tiles import TileSettings
from search.storage import read_json, write_json
from slide_files import write_slide


def test_tiles_keep_their_slides_apart_and_their_patient_together(tmp_path):
    for seed, name in enumerate(["normal/1", "tumour/1", "tumour/2"]):
        (tmp_path / "slides" / name).parent.mkdir(parents=True, exist_ok=True)
        write_slide(tmp_path / "slides" / f"{name}.svs", seed=seed)
    tile_slides([tmp_path / "slides"], tmp_path / "tiles", TileSettings(max_tiles=2))
    for record in (tmp_path / "tiles/tumour").rglob(RECORD):
        write_json(record, read_json(record) | {"patient": "CASE-7"})  # as a DICOM slide's header gives it

    table = load(tmp_path / "tiles", patient=None).table
    assert table.level == "slide"
    assert len({sample.slide for sample in table.samples}) == 3
    assert {sample.patient for sample in table.samples if sample.label == "tumour"} == {"CASE-7"}
