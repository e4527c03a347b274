"""What the plan needs to know of this machine and of the space's networks."""

import os
from collections.abc import Callable
from dataclasses import asdict, replace

from search.cache import Cache
from search.errors import InputError, SearchError
from search.libraries import load_keras
from search.space.parameters import Values
from search.space.resolving import code_state
from search.space.schema import Space
from search.trials.machines import UNUSABLE_GPU, Machine
from search.trials.planning import Cost
from search.workspace import Workspace

PROBE_SIZE = 64


def cluster(address: str | None) -> str | None:
    """The address of the user's Ray cluster; None for a private one on this machine."""
    address = address or os.environ.get("RAY_ADDRESS")
    return address if address and address != "local" else None


def machine(space: Space, workspace: Workspace, address: str | None) -> Machine:
    if address:
        from search.trials import nodes  # Ray is slow to import

        return nodes.survey(address, workspace.path, [file.absolute() for file in space.model_files])
    if not (this := Machine.this()).gpus:
        return this
    load_keras()
    from search_models import kernels

    if not kernels.gpu_count():
        raise SearchError(UNUSABLE_GPU)
    return replace(this, gpus=kernels.gpu_count())


def fetch_weights(space: Space, classes: int) -> None:
    load_keras()
    from search.space import families
    from search_models.family import UnavailableWeights

    choices = {name: parameter.choices for name, parameter in space.params.items() if parameter.choices}
    for model in space.model:
        try:
            families.family(model)(classes, PROBE_SIZE).prepare(choices)
        except UnavailableWeights as error:
            raise InputError(str(error)) from error


def costs(space: Space, classes: int, cache: Cache) -> Callable[[Values], Cost]:
    """Remembered, so that checking data again does not wait for Keras."""
    state = (space.params, classes, code_state(space))
    cache.remembered(("weights", space.model, state), lambda: fetch_weights(space, classes))
    return lambda values: Cost(**cache.remembered((values, state), lambda: asdict(_cost(classes, values))))


def _cost(classes: int, values: Values) -> Cost:
    load_keras()
    from search.space import families
    from search.training import networks
    from search_models.flops import forward_work

    family = families.family(str(values["model"]))
    size = int(values.get("image_size", max(PROBE_SIZE, family.smallest_image)))
    if size < family.smallest_image:
        raise InputError(f"'params.image_size': {values['model']} needs at least {family.smallest_image}.")
    network = networks.build({**values, "image_size": size}, classes)
    smallest, zoom = family.smallest_image, family.largest_zoom
    if (own_size := network.whole.input_shape[1]) != size:  # a user's network may take one size only
        size, smallest, zoom = own_size, own_size, 0
    whole, trained = forward_work(network.whole), forward_work(network.trained)
    return Cost((whole - trained) / size**2, trained / size**2, smallest, zoom)
