"""Taking a stored search from wherever it stands to its end. `run` and `resume` share all of this."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient

from search.api import recording
from search.api.preparing import Prepared, Request
from search.api.progress import Progress
from search.api.results import Result
from search.errors import NoModel
from search.libraries import load_keras
from search.storage import write_json
from search.tracking import store
from search.tracking.mirror import Mirror
from search.tracking.runs import SearchRun
from search.training.records import Task
from search.trials.conductor import Conductor
from search.trials.course import Course
from search.trials.plan import CLOSING_SECONDS
from search.trials.stored import StoredSearch
from search.workspace import SearchFolder


def pursue(
    request: Request,
    prepared: Prepared,
    search: StoredSearch,
    course: Course,
    client: MlflowClient,
    progress: Progress,
) -> Result:
    """Every step can be cut short and taken again, and none is then done twice."""
    folder, plan, task = search.folder, prepared.checked.plan, _task(request, prepared, search)
    with _saying_how_to_go_on(request, folder, course), store.reporting_faults():
        limits = plan.model_copy(update={"trials": course.trials, "seconds": course.seconds})
        progress.planned(folder.name, prepared.checked.model_copy(update={"plan": limits}))
        if outcomes := search.study.outcomes():
            progress.resumed(outcomes, course.elapsed)
        tracked = SearchRun(client, search)
        mirror = Mirror(tracked, search)
        with mirror.following():
            recording.log_request(tracked, search)
            if not course.trials_over:
                conductor = Conductor(search.study, plan, course, folder, [mirror, progress])
                if prepared.space.model and not conductor.done:
                    from search.trials.tuning import run_trials  # Ray is slow to import

                    run_trials(conductor, task, plan, request.address)
                conductor.close()
                course.end_trials(CLOSING_SECONDS)
            progress.say("Choosing the model, scoring it on the test set and registering it")
            load_keras()
            from search.api.concluding import conclude

            result = conclude(request, prepared, search, task, course, tracked)
        result = result.model_copy(update={"seconds": round(course.elapsed, 1), "plan": limits})
        write_json(folder.result, result.model_dump(mode="json"))
        course.finished = True
        course.save()
    return result


@contextmanager
def _saying_how_to_go_on(request: Request, folder: SearchFolder, course: Course) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        words = ["search", "resume", folder.name]
        words += ["--workspace", str(folder.path.parent)] * (folder.path.parent != Path("searches").resolve())
        words += ["--address", request.address] if request.address else []
        if not isinstance(error, NoModel):
            error.add_note(f"Every finished fold is kept. Go on with: {shlex.join(words)}")
        elif request.space.model:
            course.trials_over = False
            course.save()
            error.add_note(
                f"If the cause lies outside the space, mend it and: {shlex.join(words)} --trials N"
            )
        raise


def _task(request: Request, prepared: Prepared, search: StoredSearch) -> Task:
    space, dataset, plan = prepared.space, prepared.split.dataset, prepared.checked.plan
    return Task(
        folder=search.folder,
        pixels=dataset.store.path,
        classes=len(dataset.table.classes),
        metric=space.metric,
        level=prepared.checked.level,
        pooling=space.pooling,
        seed=search.record["seed"],
        precision=plan.precision,
        cache=request.workspace.cache,
        cache_gb=space.cache_gb,
        limits=space.limits,
        refit=space.refit,
        device_bytes=plan.device_bytes,
    )
