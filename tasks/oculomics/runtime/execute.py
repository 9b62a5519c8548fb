"""Running one node: find its key, and compute its result only if the store lacks it."""

import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

from pydantic_core import to_jsonable_python

from oculomics.errors import RunError
from oculomics.programs import Program
from oculomics.runtime.artifacts import Artifact, Folder
from oculomics.runtime.code import code_digest
from oculomics.runtime.digests import digest_value
from oculomics.runtime.plan import Input, Node, Ref
from oculomics.runtime.step import Run, Source
from oculomics.runtime.store import Manifest, Store


@dataclass(frozen=True)
class Outcome:
    """A node's result, and whether it was already in the store."""

    manifest: Manifest
    cached: bool


def execute(node: Node, run: Run) -> Outcome:
    """Bring one node up to date. Its upstream nodes must have finished in the same run."""
    store = Store(run.workspace)
    store.claim(run.id, run.definition())
    store.forget(run.id, node.id)
    upstream = {}
    for node_id in node.upstream:
        if (finished := store.recorded(run.id, node_id)) is None:
            raise RunError(f"{node.id} needs {node_id}, which has not finished in this run.")
        upstream[node_id] = finished
    sources = {name: source.during(run) for name, source in node.sources.items()}
    before = fingerprints(sources)
    cached = store.result(key_of(node, upstream, before))
    manifest = cached or _compute(node, upstream, sources, before, store)
    store.record(run.id, node.id, manifest)
    return Outcome(manifest, cached=cached is not None)


def fingerprints(sources: Mapping[str, Source]) -> dict[str, object]:
    """Each source's fingerprint, by parameter name."""
    return {name: source.fingerprint() for name, source in sources.items()}


def key_of(node: Node, upstream: Mapping[str, Manifest], sources: Mapping[str, object]) -> str:
    """Hash everything that can change a node's result: code, programs, settings and inputs."""
    return digest_value(
        [
            node.step.name,
            code_digest(node.step.function.__module__),
            [_version(program) for program in node.step.programs],
            to_jsonable_python(node.settings),
            _resolve(node.inputs, lambda ref: upstream[ref.node].outputs[ref.output].digest),
            sources,
        ]
    )


def _compute(
    node: Node,
    upstream: Mapping[str, Manifest],
    sources: Mapping[str, Source],
    before: Mapping[str, object],
    store: Store,
) -> Manifest:
    def locate(ref: Ref) -> Artifact:
        stored = upstream[ref.node].outputs[ref.output]
        if not store.is_intact(stored):
            raise RunError(f"The stored {ref.output} of {ref.node} is damaged; run it again.")
        return ref.kind(store.path(stored))

    started = time.monotonic()
    key = key_of(node, upstream, before)
    attempt, progress = (
        store.begin(key),
        dict.fromkeys(node.step.progress, Folder(store.progress(key))),
    )
    ports = node.step.outputs
    outputs = {name: p.kind(attempt / f"{name}{p.kind.suffix}") for name, p in ports.items()}
    try:
        for output in (outputs | progress).values():
            if isinstance(output, Folder):
                output.path.mkdir(exist_ok=True)
        inputs = _resolve(node.inputs, locate)
        node.step.function(**inputs, **sources, **outputs, **progress, **node.settings)
        if unwritten := [name for name, output in outputs.items() if not output.path.exists()]:
            raise RunError(f"{node.id} ended without writing {', '.join(unwritten)}.")
        after = fingerprints(sources)
        for name, source in sources.items():
            if after[name] != before[name] and not source.updated_by_step:
                raise RunError(f"The {name} changed while {node.id} was reading; run it again.")
        manifest = Manifest(
            step=node.step.name,
            key=key_of(node, upstream, after),
            outputs={name: store.seal(outputs[name].path, p.role) for name, p in ports.items()},
            image=node.step.image,
            size=node.step.size,
            seconds=round(time.monotonic() - started, 3),
        )
    except BaseException:
        shutil.rmtree(attempt)
        raise
    committed = store.commit(manifest, attempt)
    shutil.rmtree(store.progress(key), ignore_errors=True)
    return committed


def _resolve(inputs: Mapping[str, Input], lookup: Callable[[Ref], object]) -> dict[str, object]:
    def one(value: Input) -> object:
        if isinstance(value, Mapping):
            return _resolve(value, lookup)
        return None if value is None else lookup(value)

    return {name: one(value) for name, value in inputs.items()}


@cache
def _version(program: Program) -> str:
    return program.version()
