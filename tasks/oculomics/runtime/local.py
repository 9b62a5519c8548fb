"""The one-machine runner: a loop, with no retries, state or daemon."""

from collections.abc import Iterator

from oculomics.runtime.execute import Outcome, execute, fingerprints, key_of
from oculomics.runtime.plan import Node, Plan
from oculomics.runtime.step import Run
from oculomics.runtime.store import Manifest, Store


def walk(plan: Plan, run: Run) -> Iterator[tuple[Node, Outcome]]:
    """Run each node in turn, yielding as it finishes."""
    for node in plan.nodes.values():
        yield node, execute(node, run)


def preview(plan: Plan, run: Run) -> Iterator[tuple[Node, str]]:
    """Say what `walk` would do with each node, without running any."""
    store = Store(run.workspace)
    known: dict[str, Manifest] = {}
    for node in plan.nodes.values():
        if not known.keys() >= set(node.upstream):
            yield node, "waits"
            continue
        sources = {name: source.during(run) for name, source in node.sources.items()}
        if manifest := store.result(key_of(node, known, fingerprints(sources))):
            known[node.id] = manifest
        yield node, "cached" if manifest else "would run"
