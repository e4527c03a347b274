import math

import pytest

from search.errors import InputError
from search.space.schema import Space
from search.trials import planning
from search.trials.machines import Machine
from search.trials.planning import Cost, Workload
from search.trials.tuning import resources

LAPTOP = Machine(cores=2, gpus=0, memory_bytes=16 * 2**30, bfloat16=False)
SERVER = Machine(cores=16, gpus=2, memory_bytes=128 * 2**30, bfloat16=True)
RCCGNET = Cost(frozen_flops=0, trained_flops=145_000, smallest_image=32, largest_zoom=1)


def make(machine=LAPTOP, images=5000, native=256, params=None, **settings):
    space = Space(model="rccgnet", params={"width": [8, 16], **(params or {})}, **settings)
    return planning.make(space, machine, lambda _: RCCGNET, Workload(images, images // 4, native), spent=8)


@pytest.mark.parametrize("cores", [1, 2, 8])
@pytest.mark.parametrize("time", ["90s", "10m", "8h"])
def test_at_least_three_trials_fit(cores, time):
    made = make(Machine(cores, 0, 64 * 2**30, False), time=time)
    rounds = math.ceil(3 / made.workers)
    assert 8 + rounds * made.trial_seconds + made.finish_seconds <= made.seconds


def test_more_time_and_better_hardware_buy_larger_images_up_to_their_own_size():
    plans = [make(time="10m"), make(time="8h"), make(SERVER, time="8h"), make(SERVER, native=50, time="8h")]
    short, long, fast, small = (one.families["rccgnet"].image_size for one in plans)
    assert short < long < fast == 224
    assert small == 50


def test_a_large_data_set_is_thinned_only_when_time_is_short():
    short = make(images=200_000, time="10m")
    assert short.training_images < 20_000
    assert short.finish_seconds < 90
    assert make(SERVER, images=200_000, time="8h").training_images == 200_000


def test_what_the_space_fixes_is_kept():
    family = make(params={"image_size": 96, "batch_size": 4, "epochs": 2}, trials=2).families["rccgnet"]
    assert (family.image_size, family.batch_size, family.epochs) == (96, 4, 2)


def test_without_a_time_limit_no_image_is_left_out():
    assert make(images=200_000, trials=4).training_images == 200_000


@pytest.mark.parametrize(("time", "params"), [("25s", {}), ("10m", {"epochs": 65, "image_size": 224})])
def test_a_budget_too_small_for_one_trial_is_refused_with_one_that_is_enough(time, params):
    with pytest.raises(InputError, match="too short") as refusal:
        make(time=time, params=params)
    enough = str(refusal.value).split("--time ")[1].split()[0]
    assert make(time=enough, params=params).seconds


def test_trials_take_a_core_each_or_a_share_of_a_gpu():
    on_cores, on_gpus = make(Machine(8, 0, 64 * 2**30, True), time="1h"), make(SERVER, time="1h")
    assert (on_cores.workers, on_cores.precision, resources(on_cores)["gpu"]) == (8, "mixed_bfloat16", 0)
    assert (on_gpus.workers, resources(on_gpus)["gpu"]) == (4, 0.5)


def test_a_generous_limit_of_trials_changes_nothing_else():
    assert make(time="10m", trials=200).model_copy(update={"trials": None}) == make(time="10m")


def test_a_large_gpu_takes_more_trials_in_mixed_precision_and_holds_their_data():
    made = make(Machine(16, 1, 128 * 2**30, True, gpu_bytes=80 * 2**30), time="1h")
    assert (made.workers, made.precision, resources(made)["gpu"]) == (8, "mixed_bfloat16", 0.12)
    assert 1e9 < made.device_bytes < 80 * 2**30 / 8


def test_a_cluster_trains_on_its_gpu_nodes_and_no_worker_outgrows_a_node():
    assert make(Machine.joined([LAPTOP, SERVER]), time="1h").cores == SERVER.cores
    assert resources(make(Machine.joined([LAPTOP] * 4), trials=1))["cpu"] == 2


def test_time_is_kept_back_for_a_refit():
    made = make(time="10m", refit=True)
    assert made.finish_seconds > made.trial_seconds / 2
    assert 3 * made.trial_seconds + made.finish_seconds < 600
