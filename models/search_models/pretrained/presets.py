"""From a backbone's name to a folder on this machine that holds its weights."""

import difflib
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from search_models.family import UnavailableWeights

BACKBONES = {
    "vgg16": "hf://timm/vgg16.tv_in1k",
    "vgg19": "hf://timm/vgg19.tv_in1k",
    "resnet18": "hf://timm/resnet18.a1_in1k",
    "resnet50": "hf://timm/resnet50.a1_in1k",
    "resnet101": "hf://timm/resnet101.a1_in1k",
    "resnet152": "hf://timm/resnet152.a1_in1k",
    "densenet121": "hf://timm/densenet121.ra_in1k",
    "densenet169": "hf://timm/densenet169.tv_in1k",
    "densenet201": "hf://timm/densenet201.tv_in1k",
    "mobilenet": "hf://timm/mobilenetv1_100.ra4_e3600_r224_in1k",
    "mobilenet_v2": "hf://timm/mobilenetv2_100.ra_in1k",
    "mobilenet_v3_small": "hf://timm/mobilenetv3_small_100.lamb_in1k",
    "efficientnet_b0": "hf://timm/efficientnet_b0.ra_in1k",
    "efficientnet_b1": "hf://timm/efficientnet_b1.ft_in1k",
    "efficientnet_b2": "hf://timm/efficientnet_b2.ra_in1k",
    "efficientnet_b3": "hf://timm/efficientnet_b3.ra2_in1k",
    "efficientnet_b4": "hf://timm/efficientnet_b4.ra2_in1k",
    "dinov2_small": "hf://facebook/dinov2-small",
}

HOW_TO_SUPPLY = (
    "To use weights from disk, set `backbone` to a folder that holds a KerasHub preset (the backbone and "
    "its ImageConverter), or the config.json and model.safetensors of a timm or Transformers model "
    "(for Transformers, preprocessor_config.json too)."
)

_CONFIG = "config.json"
_SHARD_INDEXES = {
    "model.safetensors": "model.safetensors.index.json",
    "model.weights.h5": "model.weights.json",
}


@dataclass(frozen=True)
class Preset:
    """A complete folder of weights. `identity` differs whenever their contents do."""

    folder: Path
    identity: str

    def read(self, name: str = _CONFIG) -> dict[str, Any]:
        return _read(self.folder / name)


def locate(backbone: str) -> Preset:
    """The weights of a name in `BACKBONES`, a folder or a KerasHub handle.

    Weights that were fetched before are found without the network.
    """
    source = BACKBONES.get(backbone, backbone)
    try:
        if source.startswith("hf://"):
            return _from_hugging_face(source.removeprefix("hf://"))
        folder = Path(source).expanduser()
        if not folder.is_dir():
            folder = _from_keras_hub(source)
        return Preset(folder.resolve(), _digest(folder))
    except UnavailableWeights:
        raise
    except Exception as error:  # Each hub's client has its own exceptions, with no common base.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        origin = "" if source == backbone else f" from {source}"
        raise UnavailableWeights(
            f"Cannot get the weights of backbone '{backbone}'{origin}: {reason}. {HOW_TO_SUPPLY}"
        ) from error


def _from_hugging_face(repository: str) -> Preset:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetch(name: str, *, offline: bool = False) -> str:
        try:
            return str(hf_hub_download(repository, name, local_files_only=offline))
        except RemoteEntryNotFoundError as error:
            raise FileNotFoundError(f"{repository} has no {name}") from error

    try:
        folder = _gather(partial(fetch, offline=True))
    except FileNotFoundError:
        folder = _gather(fetch)
    return Preset(folder, folder.name[:12])  # The cache names each folder after its commit.


def _from_keras_hub(handle: str) -> Path:
    from keras_hub.src.utils.preset_utils import BUILTIN_PRESETS, get_file

    if "://" not in handle and handle not in BUILTIN_PRESETS:
        nearest = difflib.get_close_matches(handle.lower(), BACKBONES, n=1)
        hint = f"Did you mean '{nearest[0]}'?" if nearest else f"The names are {', '.join(BACKBONES)}."
        raise UnavailableWeights(
            f"Backbone '{handle}' is not a known name, an hf:// handle or a folder. {hint} {HOW_TO_SUPPLY}"
        )
    folder = Path(get_file(handle, _CONFIG)).parent
    try:
        _files_in(folder)
    except FileNotFoundError:
        return _gather(partial(get_file, handle))
    return folder


def _gather(fetch: Callable[[str], str]) -> Path:
    """Ask `fetch` for each file that a preset needs; it returns the path or raises FileNotFoundError."""
    config_file = Path(fetch(_CONFIG))
    config = _read(config_file)
    in_keras_format = "registered_name" in config
    if "pretrained_cfg" not in config:
        try:
            fetch("image_converter.json" if in_keras_format else "preprocessor_config.json")
        except FileNotFoundError as missing:
            raise FileNotFoundError(f"{missing}, which says how its images are normalised") from None
    weights = "model.weights.h5" if in_keras_format else "model.safetensors"
    try:
        fetch(weights)
    except FileNotFoundError as missing:
        try:
            index = _read(Path(fetch(_SHARD_INDEXES[weights])))
        except FileNotFoundError:
            raise missing from None
        for entry in index["weight_map"].values():
            for shard in entry if isinstance(entry, list) else [entry]:
                fetch(shard)
    return config_file.parent


def _files_in(folder: Path) -> list[Path]:
    files = set()

    def find(name: str) -> str:
        if not (folder / name).is_file():
            raise FileNotFoundError(f"{folder} has no {name}")
        files.add(folder / name)
        return str(folder / name)

    _gather(find)
    return sorted(files)


def _digest(folder: Path) -> str:
    parts = [_file_digest(file, file.stat().st_size, file.stat().st_ctime_ns) for file in _files_in(folder)]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


@lru_cache(maxsize=256)
def _file_digest(file: Path, size: int, changed_ns: int) -> bytes:
    """The size and time are arguments so that a file is read again when it changes."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _read(file: Path) -> dict[str, Any]:
    return json.loads(file.read_text(encoding="utf-8"))
