"""MLflow's model registry: adding versions, and finding the one that a user names."""

import atexit
import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import mlflow
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException

from search.errors import InputError, nearest, some
from search.tracking.runs import SearchRun, tolerating

CHALLENGER = "challenger"
CHAMPION = "champion"
NAME = re.compile(r"\w[\w. -]{0,199}")
REFERENCE = re.compile(r"(?:models:/)?(?P<name>[^/@]+)(?:@(?P<alias>.+)|/(?P<version>\d+|latest))?")


def check_name(client: MlflowClient, name: str, classes: Sequence[str]) -> None:
    """Versions of one model compete for one champion, so they must answer the same question."""
    if not NAME.fullmatch(name):
        raise InputError(
            f"A model's name is made of letters, digits, spaces, '.', '-' and '_'; got '{name}'."
        )
    model = _find(client, name)
    if model and sorted(held := json.loads(model.tags.get("classes", "[]"))) != sorted(classes):
        raise InputError(
            f"The model '{name}' is registered with other classes ({some(held, 10) or 'not ours'}) than this "
            f"data's ({some(classes, 10)}). Choose another name with --register-as."
        )


def register(
    run: SearchRun, folder: Path, name: str, classes: Sequence[str], description: str, tags: Mapping[str, str]
) -> ModelVersion:
    """Upload a packaged model as a new version."""
    check_name(client := run.client, name, classes)  # another search may have taken it meanwhile
    kept = {version.source for version in versions_of(run)}
    for left in client.search_logged_models([run.experiment_id], f"source_run_id = '{run.id}'"):
        if left.artifact_location not in kept:
            client.delete_logged_model(left.model_id)  # an upload that was cut short
    logged = client.create_logged_model(run.experiment_id, name.replace(".", "_"), source_run_id=run.id)
    client.log_model_artifacts(logged.model_id, str(folder))
    client.finalize_logged_model(logged.model_id, "READY")
    with tolerating("RESOURCE_ALREADY_EXISTS"):
        client.create_registered_model(name, tags={"classes": json.dumps(list(classes))})
    return client.create_model_version(
        name, logged.artifact_location, run.id, dict(tags), description=description, model_id=logged.model_id
    )


def versions_of(run: SearchRun) -> list[ModelVersion]:
    return run.client.search_model_versions(f"run_id = '{run.id}'")


def challenge(client: MlflowClient, version: ModelVersion) -> None:
    """Make it the challenger, unless a newer version from another search is."""
    current = client.get_registered_model(version.name).aliases.get(CHALLENGER, 0)
    newer = int(current) > int(version.version)
    if not newer or client.get_model_version(version.name, str(current)).run_id == version.run_id:
        client.set_registered_model_alias(version.name, CHALLENGER, version.version)


def resolve(client: MlflowClient, reference: str, alias: str = CHAMPION) -> ModelVersion:
    """`name`, `name@alias`, `name/3` or a `models:/` URI. A bare name is `alias`, or else the newest."""
    match = REFERENCE.fullmatch(reference)
    model = match and _find(client, match["name"])
    if not match or not model:
        names = [model.name for model in client.search_registered_models()]
        hint = (
            nearest(reference, names)
            if names
            else "None is registered here: work in the folder of the search."
        )
        raise InputError(f"There is no registered model '{reference}'. {hint}")
    if match["alias"] and match["alias"] not in model.aliases:
        raise InputError(
            f"'{model.name}' has no alias '{match['alias']}'. {nearest(match['alias'], model.aliases)}"
        )
    newest = max((int(version.version) for version in model.latest_versions), default=0)
    number = match["version"] or model.aliases.get(match["alias"] or alias, "latest")
    try:
        return client.get_model_version(model.name, str(newest if number == "latest" else number))
    except MlflowException:
        raise InputError(f"'{model.name}' has no version {number}; its newest is {newest}.") from None


def download(client: MlflowClient, version: ModelVersion) -> Path:
    """The version's folder. A store on this machine is read in place; a copy lasts as long as the process."""
    source = client.get_model_version_download_uri(version.name, version.version)
    if urlparse(source).scheme in ("", "file"):
        return Path(url2pathname(urlparse(source).path) if source.startswith("file:") else source)
    return _copy_of(source, client.tracking_uri)


@cache
def _copy_of(source: str, tracking_uri: str) -> Path:
    atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(), ignore_errors=True)
    return Path(mlflow.artifacts.download_artifacts(source, dst_path=scratch, tracking_uri=tracking_uri))


def _find(client: MlflowClient, name: str) -> RegisteredModel | None:
    with tolerating("RESOURCE_DOES_NOT_EXIST"):
        return client.get_registered_model(name)
    return None
