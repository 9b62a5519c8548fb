"""Running one node: find its key, and compute its result only if the store lacks it."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from oculomics.errors import RunError, SetupError
from oculomics.runtime import keys
from oculomics.runtime.artifacts import Artifact, Folder
from oculomics.runtime.digests import digest_value
from oculomics.runtime.memory import PeakMemory
from oculomics.runtime.plan import Node, Ref, resolve
from oculomics.runtime.progress import kept_at
from oculomics.runtime.receipts import Receipt
from oculomics.runtime.step import Run, Source
from oculomics.runtime.store import Manifest, Store
from oculomics.storage.remote import drop_copies


def execute(node: Node, run: Run) -> Receipt:
    """Bring one node up to date. Its upstream nodes must have finished in the same run."""
    # Read before the run is checked, so that an attempt never claims lists that it did not know.
    withdrawals = run.workspace.withdrawal_state()
    store, upstream, sources = Store(run.workspace), _begin(node, run), node.sources_during(run)
    try:
        before = keys.fingerprints(sources)
        key = keys.key_of(node, upstream, before, keys.toolchain_here(node.step))
        cached = store.result(key)
        manifest = cached or _compute(node, run, key, upstream, sources, before, withdrawals)
    finally:
        updated = [source for source in sources.values() if source.updated_by_step]
        if updated and run.workspace.withdrawal_state() != withdrawals:
            for source in updated:
                source.forget_withdrawn()
        drop_copies()
    return _finish(node, run, manifest, cached=cached is not None)


def reuse(node: Node, run: Run, toolchain: object) -> Receipt | None:
    """Finish a node if the store is known to hold its result, with none of the step's libraries."""
    upstream = _begin(node, run)
    if toolchain is None:
        return None
    try:
        found = keys.fingerprints(node.sources_during(run))
        cached = Store(run.workspace).result(keys.key_of(node, upstream, found, toolchain))
    except SetupError:
        raise
    except Exception:
        # The step may have the library, the volume or the time that this lacks. If it meets the
        # same error, it keeps the message out of the log.
        return None
    return _finish(node, run, cached, cached=True) if cached else None


def _begin(node: Node, run: Run) -> dict[str, Receipt]:
    run.receipts.forget(node.id)
    run.require_unchanged()
    upstream = {}
    for node_id in node.upstream:
        if (finished := run.receipts.result(node_id)) is None:
            raise RunError(f"{node.id} needs {node_id}, which has not finished in this run.")
        upstream[node_id] = finished
    return upstream


def _finish(node: Node, run: Run, manifest: Manifest, *, cached: bool) -> Receipt:
    run.receipts.record(node.id, receipt := Receipt(**dict(manifest), cached=cached))
    return receipt


def _compute(
    node: Node,
    run: Run,
    key: str,
    upstream: Mapping[str, Manifest],
    sources: Mapping[str, Source],
    before: Mapping[str, object],
    withdrawals: str,
) -> Manifest:
    def fetch(ref: Ref) -> Artifact:
        return _made(ref.kind(store.path(upstream[ref.node].outputs[ref.output])))

    store, started, memory = Store(run.workspace), time.monotonic(), PeakMemory()
    ports, attempt = node.step.outputs, store.begin(key, withdrawals)
    try:
        folder = store.workplace(attempt)
        outputs = {n: _made(p.kind(folder / f"{n}{p.kind.suffix}")) for n, p in ports.items()}
        inputs = resolve(node.inputs, fetch)
        with ExitStack() as stack:
            progress = {
                name: Folder(stack.enter_context(kept_at(store.progress(key))))
                for name in node.step.progress
            }
            node.step.function(**inputs, **sources, **outputs, **progress, **node.settings)
        if unwritten := [name for name, output in outputs.items() if not output.path.exists()]:
            raise RunError(f"{node.id} ended without writing {', '.join(unwritten)}.")
        after = keys.fingerprints(sources)
        for name, source in sources.items():
            if after[name] != before[name] and not source.updated_by_step:
                raise RunError(f"The {name} changed while {node.id} was reading; run it again.")
        basis = keys.basis_of(node, upstream, after, keys.toolchain_here(node.step))
        manifest = Manifest(
            step=node.step.name,
            key=digest_value(basis),
            basis=basis,
            outputs={n: store.seal(attempt, outputs[n].path, p.role) for n, p in ports.items()},
            image=node.step.image,
            size=node.step.size,
            seconds=round(time.monotonic() - started, 3),
            peak_memory_bytes=memory.bytes(),
        )
        # After the outputs are stored: either a purge finds them, or this finds the purge's list.
        run.require_unchanged()
    except BaseException:
        with suppress(SetupError):  # Housekeeping will, and the first error is the one to report.
            store.abandon(attempt)
        raise
    committed = store.commit(manifest, attempt)
    if node.step.progress:
        store.progress(key).remove()
    return committed


def _made(artifact: Artifact) -> Artifact:
    """S3 has no empty folders, and a step expects its own to exist."""
    if isinstance(artifact, Folder):
        artifact.path.mkdir(parents=True, exist_ok=True)
    return artifact
