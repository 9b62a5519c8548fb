"""A study's graph. Passing an output to another step is the only way to make an edge."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from oculomics.runtime.artifacts import Artifact
from oculomics.runtime.step import Run, Source, Step


@dataclass(frozen=True)
class Ref:
    """An output that a node will produce."""

    node: str
    output: str
    kind: type[Artifact]


Input = Ref | Mapping[str, "Input"] | None


@dataclass(frozen=True, eq=False)
class Node:
    """A step with its arguments. The id is the path of its groups, then its own name."""

    id: str
    step: Step
    inputs: dict[str, Input]
    sources: dict[str, Source]
    settings: dict[str, object]

    def __getitem__(self, output: str) -> Ref:
        return Ref(self.id, output, self.step.outputs[output].kind)

    @property
    def upstream(self) -> list[str]:
        """Ids of the nodes whose outputs this one reads."""
        return sorted({ref.node for value in self.inputs.values() for ref in _refs(value)})

    def sources_during(self, run: Run) -> dict[str, Source]:
        """Its sources, as one run sees them."""
        return {name: source.during(run) for name, source in self.sources.items()}


class Plan:
    """Nodes by id. A node can only read earlier ones, so their order is a valid running order."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._groups: list[str] = []
        self._ancestors: dict[str, set[str]] = {}

    @contextmanager
    def group(self, name: str) -> Iterator[None]:
        """File the nodes added in this block under one heading."""
        self._groups.append(name)
        yield
        self._groups.pop()

    def add(self, step: Step, /, *, at: object = None, **arguments: Any) -> Node:
        """Add a node. `at` tells apart several uses of one step, such as folds."""
        node_id = ".".join([*self._groups, step.name if at is None else f"{step.name}_{at}"])
        if node_id in self.nodes:
            raise ValueError(f"The plan already has {node_id}; pass a different `at`.")
        inspect.signature(step.function).bind(**arguments, **step.outputs, **step.progress)
        inputs = {name: arguments.pop(name) for name in step.inputs}
        for name, value in inputs.items():
            if any(ref.kind is not step.inputs[name].kind for ref in _refs(value)):
                raise TypeError(f"{node_id}: {name} must be a {step.inputs[name].kind.__name__}.")
        sources = {name: value for name, value in arguments.items() if isinstance(value, Source)}
        settings = {name: value for name, value in arguments.items() if name not in sources}
        node = self.nodes[node_id] = Node(node_id, step, inputs, sources, settings)
        self._ancestors[node_id] = set(node.upstream).union(
            *map(self._ancestors.__getitem__, node.upstream)
        )
        return node

    def direct_upstream(self, node: Node) -> list[str]:
        """The upstream nodes that no other one already waits for, to keep a drawing readable."""
        implied = set[str]().union(*(self._ancestors[parent] for parent in node.upstream))
        return [parent for parent in node.upstream if parent not in implied]


def outputs_of(nodes: Mapping[str, Node], output: str) -> dict[str, Ref]:
    """The same output of each of some named nodes."""
    return {name: node[output] for name, node in nodes.items()}


def resolve(inputs: Mapping[str, Input], lookup: Callable[[Ref], object]) -> dict[str, object]:
    """A node's inputs, with each reference replaced by what `lookup` makes of it."""

    def one(value: Input) -> object:
        if isinstance(value, Mapping):
            return resolve(value, lookup)
        return None if value is None else lookup(value)

    return {name: one(value) for name, value in inputs.items()}


def _refs(value: Input) -> list[Ref]:
    if isinstance(value, Ref):
        return [value]
    return [ref for each in (value or {}).values() for ref in _refs(each)]
