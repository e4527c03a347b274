"""What the plan needs to know of this machine and of the space's networks."""

from search import hardware
from search.errors import InputError
from search.space import families
from search.space.parameters import Values
from search.space.schema import Space
from search.training import networks
from search.trials.planning import Cost, Machine
from search_models import kernels
from search_models.family import UnavailableWeights
from search_models.flops import forward_work

PROBE_SIZE = 64


def machine() -> Machine:
    return Machine(hardware.cores(), kernels.gpu_count(), hardware.memory_bytes(), hardware.has_bfloat16())


def fetch_weights(space: Space, classes: int) -> None:
    choices = {name: parameter.choices for name, parameter in space.params.items() if parameter.choices}
    for model in space.model:
        try:
            families.family(model)(classes, PROBE_SIZE).prepare(choices)
        except UnavailableWeights as error:
            raise InputError(str(error)) from error


def cost(classes: int, values: Values) -> Cost:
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
