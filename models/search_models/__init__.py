"""The architectures, as KerasTuner HyperModels that take raw 0-255 pixels."""

from search_models.family import Family
from search_models.nsrme import CNN, NSRME, CNNBiRNN
from search_models.rccgnet import RCCGNet
from search_models.transfer import Transfer

FAMILIES: dict[str, type[Family]] = {
    "rccgnet": RCCGNet,
    "transfer": Transfer,
    "nsrme": NSRME,
    "cnn": CNN,
    "cnn_birnn": CNNBiRNN,
}
