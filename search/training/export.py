"""Writing a trial's folds as networks that stock Keras can open."""

from pathlib import Path

from search.inference.classifier import FROZEN_FILE
from search.space.parameters import Values
from search.training import networks, records


def export_member(values: Values, classes: int, folds: list[Path], folder: Path) -> set[str]:
    """Returns the top-level packages that the networks' layers come from."""
    folder.mkdir(parents=True)
    network = networks.build(values, classes)
    if network.frozen is not None:
        network.frozen.save(folder / FROZEN_FILE)
    for number, fold in enumerate(folds):
        network.trained.set_weights(records.fold_weights(fold))
        network.trained.name = f"fold_{number}"  # they will be layers of one model, which needs unique names
        network.trained.save(folder / f"fold-{number:03}.keras")
    return {type(layer).__module__.partition(".")[0] for layer in network.whole._flatten_layers()}
