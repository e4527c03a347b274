"""Writing a trial's folds as networks that stock Keras can open, and as one compiled graph."""

import inspect
import shutil
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np

from search.inference.compiling import write_graph
from search.inference.member import CODE_FILE, FROZEN_FILE, GRAPH_FILE
from search.inference.user_code import import_file
from search.space.families import UserFamily, family
from search.space.parameters import Values
from search.training import networks, records
from search_models.fusing import unfuse

_distributions = cache(packages_distributions)  # it reads every installed package's list of files


def export_member(
    values: Values, classes: int, folds: list[Path], examples: np.ndarray, folder: Path
) -> set[str]:
    """Returns the distributions that the networks need besides Keras. `examples` check the graph."""
    folder.mkdir(parents=True)
    network = networks.build(values, classes)
    if network.frozen is not None:
        unfuse(network.frozen)  # a process shares its frozen parts, and this one may have trained
        network.frozen.save(folder / FROZEN_FILE)
    weights = [records.fold_weights(fold) for fold in folds]
    for number, fold in enumerate(weights):
        network.trained.set_weights(fold)
        network.trained.name = f"fold_{number}"  # they will be layers of one model, which needs unique names
        network.trained.save(folder / f"fold-{number:03}.keras")
    write_graph(network.frozen, network.trained, weights, examples, folder / GRAPH_FILE)
    modules = {type(layer).__module__ for layer in network.whole._flatten_layers()}
    if issubclass(kind := family(str(values["model"])), UserFamily):
        shutil.copy(kind.source, folder / CODE_FILE)
        imported = (inspect.getmodule(one) for one in vars(import_file(kind.source)).values())
        modules |= {module.__name__ for module in imported if module}
    tops = {module.partition(".")[0] for module in modules} - {"keras"}
    return {name for top in tops for name in _distributions().get(top, ())}
