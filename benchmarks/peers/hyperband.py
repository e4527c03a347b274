"""KerasTuner's Hyperband on a finished search's space and split, validating on the first fold.

It prints the test AUC of its best model.
"""

import json
import sys
from pathlib import Path

import keras
import keras_tuner

from benchmarks.peers.fitting import Job

job = Job.like(Path(sys.argv[1]), int(sys.argv[2]))


def draw(hp):
    values = {}
    for name, parameter in job.space.parameters.items():
        if parameter.fixed:
            value = parameter.choices[0]
        elif parameter.choices:
            value = parameter.choices[hp.Choice(name, list(range(len(parameter.choices))))]
        else:
            value = hp.Float(
                name, parameter.low, parameter.high, sampling="log" if parameter.log else "linear"
            )
        if parameter.applies(values):
            values[name] = value
    return job.plan.complete(values)


class Validate(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        logs["val_auc"] = job.auc(1, job.predict(self.model, 1))


class Tuned(keras_tuner.HyperModel):
    def build(self, hp):
        return job.network(draw(hp))

    def fit(self, hp, model, epochs, initial_epoch, callbacks, **_):
        return job.fit(
            model, draw(hp), 1, epochs, initial_epoch=initial_epoch, callbacks=[Validate(), *callbacks]
        )


keras.utils.set_random_seed(job.seed)
objective = keras_tuner.Objective("val_auc", "max")
tuner = keras_tuner.Hyperband(Tuned(), objective, max_epochs=9, factor=3, seed=job.seed + 1, overwrite=True)
tuner.search(verbose=0)
[best] = tuner.get_best_models()
print(json.dumps({"auc": job.auc(0, job.predict(best, 0)), "trials": len(tuner.oracle.trials)}))
