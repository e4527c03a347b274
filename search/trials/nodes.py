"""Asking each node of the user's cluster what it offers, and whether it can take part."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from search.errors import InputError, first_line
from search.trials.cluster import existing_cluster
from search.trials.machines import Machine

ANSWER_SECONDS = 120


def survey(address: str, workspace: Path, model_files: Sequence[Path]) -> Machine:
    """The cluster as one machine. A node that could not run a trial is named in an InputError."""
    machines, faults = [], []
    with existing_cluster(address, workspace) as shared:
        nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        answers = [_ask(node, shared, model_files) for node in nodes]
        for node, answer in zip(nodes, answers, strict=True):
            try:
                found = ray.get(answer, timeout=ANSWER_SECONDS)
            except ray.exceptions.RayError as error:
                found = f"cannot run oncosearch ({first_line(getattr(error, 'cause', None) or error)})"
            if isinstance(found, str):
                faults.append(f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']}) {found}")
            else:
                offered = node["Resources"]
                machines.append(replace(found, cores=int(offered["CPU"]), gpus=int(offered.get("GPU", 0))))
    if faults or not machines:
        listed = "".join(f"\n  {fault}" for fault in faults or ["no node offers a CPU"])
        raise InputError(f"The Ray cluster at {address} cannot run this search:{listed}")
    return Machine.joined(machines)


def _ask(node: dict[str, Any], shared: Path, model_files: Sequence[Path]) -> Any:
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    task = ray.remote(inspect_node).options(num_cpus=0, scheduling_strategy=there)
    return task.remote(shared, model_files, version("oncosearch"))


def inspect_node(shared: Path, model_files: Sequence[Path], release: str) -> Machine | str:
    """Runs on the node. `shared` is a folder that the driver has just made in the workspace."""
    if (own := version("oncosearch")) != release:
        return f"has oncosearch {own}, not {release}"
    try:
        (shared / "seen").touch()
    except OSError as error:
        return (
            f"cannot see or write to the workspace {shared.parent} ({error.strerror}). "
            "Give --workspace a folder that all nodes share at one path"
        )
    if missing := [file for file in model_files if not file.exists()]:
        return f"cannot see {missing[0]}"
    return Machine.this()
