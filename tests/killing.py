"""Kill a search's driver or worker at seeded moments, and check that every search still ends whole.

    python tests/killing.py 20

With one worker a search is repeatable, so each must end exactly as one that nobody disturbed.
"""

import json
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

import search  # noqa: F401  (it must configure MLflow before `shell` imports that)
from patches import PATTERN, write_patients
from shell import Shell, once

SPACE = """
model: rccgnet
workers: 1
trials: 8
params: {width: 8, stages: 1, scr: false, image_size: 32, batch_size: 8, epochs: 4,
         learning_rate: {low: 1e-4, high: 1e-2, log: true}, balance: [none, smote]}
"""
RUN = ("run", "space.yaml", "--data", "patches", "--patient", PATTERN, "--name", "it", "--json")
# A moment is the appearance of a file, and up to this many seconds more.
MOMENTS = {
    "driver": [
        ("search.json", 3),
        ("trials/0000/fold-0.npz", 3),
        ("trials/0002/fold-1.npz", 3),
        ("trials/0005/fold-0.npy", 3),
        (".*/classifier", 1),
        ("test.npy", 2),
        ("result.json", 0.5),
    ],
    "worker": [("trials/0000/fold-0.npz", 3), ("trials/0002/fold-0.npz", 1)],
}


def prepared(folder):
    write_patients(folder / "patches", {"benign": 14, "tumour": 10}, images=4)
    (folder / "space.yaml").write_text(SPACE)
    return Shell(folder)


def outcome(shell, result):
    """What must not depend on any interruption. The records are checked on the way."""
    trials = sorted(shell("show", "it", "--json").json["trials"], key=lambda trial: trial["number"])
    [parent], children = shell.runs()
    assert parent.info.status == "FINISHED"
    tracked = sorted((int(run.data.tags["trial"]), run.data.tags["state"]) for run in children)
    assert tracked == [(trial["number"], trial["state"]) for trial in trials]
    assert "RUNNING" not in [run.info.status for run in children]
    [version] = shell.mlflow.search_model_versions()
    assert int(shell.mlflow.get_registered_model("patches").aliases["challenger"]) == 1
    assert len(shell.mlflow.search_logged_models([parent.info.experiment_id])) == 1
    assert version.tags["test_uses"] == "1"
    assert set(json.loads((shell.folder / "searches/_test_uses.json").read_text())["uses"].values()) == {1}
    assert Path(result["report"]).exists()
    assert not list((shell.folder / "searches/it").glob("**/.*"))
    curves = {
        run.data.tags["trial"]: [
            (point.step, point.value)
            for point in shell.mlflow.get_metric_history(run.info.run_id, "train_loss")
        ]
        for run in children
    }
    ends = [(trial["state"], trial["score"], trial["params"]) for trial in trials]
    return ends, {trial: sorted(curve) for trial, curve in curves.items()}, result["cv"], result["test"]


def undisturbed(folder):
    shell = prepared(folder)
    return outcome(shell, shell(*RUN).json)


def killed(folder, seed):
    """Returns what was done, and the outcome. Every third seed kills the worker."""
    rng, shell, folds = random.Random(seed), prepared(folder), {}
    victim = "worker" if seed % 3 == 2 else "driver"
    file, longest = rng.choice(MOMENTS[victim])
    delay = rng.uniform(0, longest)

    def kill(driver):
        time.sleep(delay)
        [target] = [driver] if victim == "driver" else filter(_is_worker, driver.children(recursive=True))
        folds.update(_finished_folds(folder))
        target.kill()

    finished = shell(*RUN, meanwhile=(killing := once(shell.has(f"it/{file}"), kill)))
    assert killing.done
    assert not finished.survivors, [one.cmdline() for one in finished.survivors]
    if victim == "driver":
        finished = shell("resume", "it", "--json")
    else:
        assert "died" in finished.err, finished.err
    kept = _finished_folds(folder)
    assert all(kept.get(fold, written) == written for fold, written in folds.items()), "trained again"
    return f"{victim} killed {delay:.1f} s after {file}", outcome(shell, finished.json)


def _finished_folds(folder):
    folds = {}
    for path in folder.glob("searches/it/trials/*/fold-*.npz"):
        with suppress(FileNotFoundError):  # a pruned trial's are removed
            folds[path] = path.stat().st_mtime_ns
    return folds


def _is_worker(process):
    with suppress(psutil.Error):
        return process.name().startswith("ray::Worker")
    return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        expected = pool.submit(undisturbed, Path(scratch, "undisturbed"))
        seeds = range(int(sys.argv[1]))
        for seed, (what, ended) in enumerate(
            pool.map(lambda seed: killed(Path(scratch, str(seed)), seed), seeds)
        ):
            assert ended == expected.result(), what
            print(f"{seed:2} {what}: whole", flush=True)
