"""The one-machine runner: a loop, with no retries, state or daemon."""

from collections.abc import Iterator

from oculomics.runtime.digests import digest_value
from oculomics.runtime.execute import execute
from oculomics.runtime.keys import basis_of, fingerprints, toolchain_here
from oculomics.runtime.plan import Node, Plan
from oculomics.runtime.receipts import Receipt, Receipts
from oculomics.runtime.step import Run
from oculomics.runtime.store import Manifest, Store


def walk(plan: Plan, run: Run) -> Iterator[tuple[Node, Receipt]]:
    """Run each node in turn, yielding as it finishes."""
    for node in plan.nodes.values():
        yield node, execute(node, run)


def preview(plan: Plan, run: Run, study: str) -> Iterator[tuple[Node, str, str]]:
    """Say what `walk` would do with each node and why, without running any."""
    store, last = Store(run.workspace), run.last_published(study)
    known: dict[str, Manifest] = {}
    for node in plan.nodes.values():
        if unknown := [name for name in node.upstream if name not in known]:
            yield node, "waits", f"for {unknown[-1]}"
            continue
        sources = fingerprints(node.sources_during(run))
        basis = basis_of(node, known, sources, toolchain_here(node.step))
        if manifest := store.result(digest_value(basis)):
            known[node.id] = manifest
            yield node, "cached", ""
        else:
            then = Receipts(run.workspace, last.run_id).result(node.id) if last else None
            yield node, "would run", _why(basis, then)


def _why(basis: dict[str, str], then: Receipt | None) -> str:
    if not (then and then.basis):
        return "no published run is known to have had it"
    changed = [part for part in basis if basis[part] != then.basis.get(part)]
    return f"{' and '.join(changed)} changed" if changed else "its result was removed or damaged"
