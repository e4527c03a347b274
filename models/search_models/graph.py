"""Reading a Keras model as a list of steps. Keras has no public API for this; its private one stays here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import KerasTensor


@dataclass(frozen=True, eq=False)
class Step:
    """One call of a layer or an operation, on symbolic tensors."""

    operation: Any
    arguments: tuple[tuple[Any, ...], dict[str, Any]]
    inputs: list[KerasTensor]
    outputs: list[KerasTensor]


def graph_of(model: Any) -> Any | None:
    """The functional model behind `model`; None for a plain layer or a model that only has a `call`."""
    graph = model._functional if isinstance(model, keras.Sequential) else model
    return graph if isinstance(graph, keras.Model) and hasattr(graph, "_nodes_by_depth") else None


def steps_of(model: keras.Model) -> list[Step]:
    """The steps of a functional or sequential model, each after those it reads from."""
    graph = graph_of(model)
    if graph is None:
        raise ValueError(f"{model.name} has no graph: build it with the functional API or keras.Sequential.")
    return [
        _step(node)
        for depth in sorted(graph._nodes_by_depth, reverse=True)
        for node in graph._nodes_by_depth[depth]
        if not node.is_input
    ]


def call(operation: Any, *args: Any, **kwargs: Any) -> Any:
    return operation(*args, **kwargs)


def replay(steps: Sequence[Step], values: dict[int, Any], apply: Callable[..., Any] = call) -> dict[int, Any]:
    """Run `steps` through `apply`. `values` maps `id(tensor)` to what stands in for it, and is filled in."""
    for step in steps:
        args, kwargs = keras.tree.map_structure(
            lambda item: values[id(item)] if isinstance(item, KerasTensor) else item, step.arguments
        )
        results = keras.tree.flatten(apply(step.operation, *args, **kwargs))
        values.update(zip(map(id, step.outputs), results, strict=True))
    return values


def inlined(model: keras.Model, inputs: Any, apply: Callable[..., Any] = call) -> Any:
    """`model(inputs)`, with every step of it and of the models nested in it going through `apply`."""

    def descend(operation: Any, *args: Any, **kwargs: Any) -> Any:
        if graph_of(operation) is None:
            return apply(operation, *args, **kwargs)
        return inlined(operation, args[0] if args else kwargs["inputs"], apply)

    steps, graph = steps_of(model), graph_of(model)
    assert graph is not None
    values = replay(steps, dict(zip(map(id, graph.inputs), keras.tree.flatten(inputs), strict=True)), descend)
    return keras.tree.map_structure(lambda tensor: values[id(tensor)], graph._outputs_struct)


def steps_between(source: KerasTensor, result: KerasTensor) -> list[Step]:
    """The steps from an input to `result`. Unlike a model's layers, theirs need not have distinct names."""
    steps: list[Step] = []
    known = {id(source)}
    pending = [result]
    while pending:
        if id(pending[-1]) in known:
            pending.pop()
            continue
        operation, index, _ = pending[-1]._keras_history
        step = _step(operation._inbound_nodes[index])
        missing = [tensor for tensor in step.inputs if id(tensor) not in known]
        pending.extend(missing)
        if not missing:
            steps.append(step)
            known.update(map(id, step.outputs))
    return steps


def forget_consumers(model: keras.Model) -> None:
    """Keras links a model to whatever was built on its output, which would live as long as it does."""
    model._outbound_nodes.clear()


def _step(node: Any) -> Step:
    return Step(
        node.operation, (node.arguments.args, node.arguments.kwargs), node.input_tensors, node.outputs
    )
