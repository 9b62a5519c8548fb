"""The one-machine runner: a loop, with no retries, state or daemon."""

from collections.abc import Iterator

from oculomics.runtime.execute import execute
from oculomics.runtime.keys import fingerprints, key_of, toolchain_here
from oculomics.runtime.plan import Node, Plan
from oculomics.runtime.receipts import Receipt
from oculomics.runtime.step import Run
from oculomics.runtime.store import Manifest, Store


def walk(plan: Plan, run: Run) -> Iterator[tuple[Node, Receipt]]:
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
        sources = fingerprints(node.sources_during(run))
        if manifest := store.result(key_of(node, known, sources, toolchain_here(node.step))):
            known[node.id] = manifest
        yield node, "cached" if manifest else "would run"
