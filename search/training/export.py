"""Writing a trial's folds as networks that stock Keras can open."""

import inspect
import shutil
from importlib.metadata import packages_distributions
from pathlib import Path

from search.inference.classifier import CODE_FILE, FROZEN_FILE
from search.inference.user_code import import_file
from search.space.families import UserFamily, family
from search.space.parameters import Values
from search.training import networks, records


def export_member(values: Values, classes: int, folds: list[Path], folder: Path) -> set[str]:
    """Returns the distributions that the networks need besides Keras."""
    folder.mkdir(parents=True)
    network = networks.build(values, classes)
    if network.frozen is not None:
        network.frozen.save(folder / FROZEN_FILE)
    for number, fold in enumerate(folds):
        network.trained.set_weights(records.fold_weights(fold))
        network.trained.name = f"fold_{number}"  # they will be layers of one model, which needs unique names
        network.trained.save(folder / f"fold-{number:03}.keras")
    modules = {type(layer).__module__ for layer in network.whole._flatten_layers()}
    if issubclass(kind := family(str(values["model"])), UserFamily):
        shutil.copy(kind.source, folder / CODE_FILE)
        imported = (inspect.getmodule(one) for one in vars(import_file(kind.source)).values())
        modules |= {module.__name__ for module in imported if module}
    tops = {module.partition(".")[0] for module in modules}
    distributions = packages_distributions()
    return {name for top in tops for name in distributions.get(top, ())}
