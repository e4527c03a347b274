"""A search as one would build it by hand: Ray Tune, OptunaSearch, ASHA, `model.fit`, SMOTE and MLflow.

It takes the folder of a finished search, repeats it, and prints the test AUC of its winner's averaged folds.
"""

import json
import os
import sys
from pathlib import Path

import mlflow
import numpy as np
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from benchmarks.peers.fitting import Job
from search.space.recipe import Recipe
from search.trials.cluster import local_cluster  # a plain ray.init() would query cloud metadata addresses
from search.trials.tuning import resources


def suggest(trial):
    values = {}
    for name, parameter in job.space.parameters.items():
        if parameter.applies(values) and parameter.choices:
            values[name] = trial.suggest_categorical(name, parameter.choices)
        elif parameter.applies(values):
            draw = trial.suggest_int if isinstance(parameter.low, int) else trial.suggest_float
            values[name] = draw(name, parameter.low, parameter.high, log=parameter.log)


def objective(config, job, out, home):
    os.environ.update(HOME=home, TF_NUM_INTRAOP_THREADS=str(job.plan.threads), TF_NUM_INTEROP_THREADS="1")
    import keras

    values, finished = job.plan.complete(config), []

    class Report(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            last = epoch + 1 == values["epochs"]
            poses = Recipe.of(values).averaged_poses if last else (0,)
            aucs = [*finished, job.auc(fold, job.predict(self.model, fold, poses))]
            if last:
                finished.append(aucs[-1])
                np.savez(out / f"{tune.get_context().get_trial_id()}-{fold}.npz", *self.model.get_weights())
            tune.report({"auc": np.mean(aucs), "folds": len(finished)})

    for fold in range(1, job.plan.folds + 1):
        job.fit(job.network(values), values, fold, values["epochs"], callbacks=[Report()])


if __name__ == "__main__":
    job, out, home = Job.like(Path(sys.argv[1]), int(sys.argv[2])), Path.cwd(), str(Path.home())
    longest = job.plan.folds * job.space.params["epochs"].choices[0]
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "30"  # or a worker that is slow to stop is not reused
    with local_cluster(job.plan.workers * job.plan.threads, job.plan.gpus) as scratch:
        trials = tune.run(
            tune.with_parameters(objective, job=job, out=out, home=home),
            metric="auc",
            mode="max",
            search_alg=OptunaSearch(
                suggest, "auc", "max", [dict(one) for one in job.space.start], seed=job.seed
            ),
            scheduler=ASHAScheduler(max_t=longest, grace_period=1, reduction_factor=3),
            num_samples=job.plan.trials,
            max_concurrent_trials=job.plan.workers,
            resources_per_trial=resources(job.plan),
            reuse_actors=True,
            max_failures=2,
            storage_path=str(scratch),
            verbose=0,
        ).trials
    complete = [trial for trial in trials if trial.last_result["folds"] == job.plan.folds]
    best = max(complete, key=lambda trial: trial.last_result["auc"])
    values, tested = job.plan.complete(best.config), []
    model = job.network(values)
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run():
        for trial in trials:
            with mlflow.start_run(nested=True):
                mlflow.log_params(trial.config)
                mlflow.log_metric("auc", trial.last_result["auc"])
        for fold in range(1, job.plan.folds + 1):
            model.set_weights(list(np.load(out / f"{best.trial_id}-{fold}.npz").values()))
            tested.append(job.predict(model, 0, Recipe.of(values).averaged_poses))
            model.save(f"fold-{fold}.keras")
            mlflow.log_artifact(f"fold-{fold}.keras")
    print(json.dumps({"auc": job.auc(0, np.mean(tested, axis=0)), "complete": len(complete)}))
