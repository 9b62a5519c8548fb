"""Removing the results and scans that no kept release uses. All of them can be computed again."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

from oculomics.errors import RunError
from oculomics.runtime.artifacts import Record
from oculomics.runtime.claims import CLAIM, as_claimed, claimed
from oculomics.runtime.receipts import ABOUT, RESULT, About
from oculomics.runtime.store import MANIFEST, Manifest, Store
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location, Stamp

LAST_STEP = "publish_results"

Files = Mapping[str, Stamp]
Litter = tuple[Location, Files]


def tidy(workspace: Workspace, keep_releases: int, keep_days: float, *, dry_run: bool) -> str:
    """Keep each study's last published releases and all recent work, and say what went."""
    since = time.time() - keep_days * 86_400
    stored = _by_folder(workspace.store.listing())
    # Read after the store, which takes long to list, so that a run that began meanwhile counts.
    runs = _by_folder(workspace.runs.listing())
    kept = {name for name, files in runs.items() if _newest(files) > since}
    kept |= _last_published(workspace, runs, keep_releases)
    results = [
        Manifest.model_validate_json(text)
        for name in kept
        for file in runs[name]
        if file.endswith(RESULT) and (text := (workspace.runs / name / file).read())
    ]
    used = {result.key for result in results}
    litter: list[Litter] = [(workspace.runs / name, runs[name]) for name in runs.keys() - kept]
    for key, files in stored.items():
        if key not in used and _newest(files) <= since:
            litter.append((workspace.store / key, files))
        else:
            litter += _abandoned(workspace, key, files, since)
    for folder in workspace.restricted, workspace.listings:
        loose = {name: stamp for name, stamp in folder.listing().items() if "/" not in name}
        litter += [
            (folder / n, {n: stamp}) for n, stamp in loose.items() if stamp.modified <= since
        ]
    litter += _unclaimed_scans(workspace, results, since)
    for place, _ in () if dry_run else litter:
        place.remove()
    sizes = [stamp.size for _, files in litter for stamp in files.values()]
    return (
        f"{'Would remove' if dry_run else 'Removed'} {len(sizes):,} files "
        f"({sum(sizes) / 1e6:,.1f} MB), keeping the results of {len(kept):,} runs."
    )


def _last_published(workspace: Workspace, runs: Mapping[str, Files], count: int) -> set[str]:
    published = [
        (stamp.modified, name)
        for name, files in runs.items()
        for file, stamp in files.items()
        if file.endswith(f"{LAST_STEP}{RESULT}")
    ]
    by_study: dict[str, dict[str, str]] = defaultdict(dict)
    for _, name in sorted(published, reverse=True):
        text = (workspace.runs / name / ABOUT).read()
        about = About.model_validate_json(text) if text else About(study="", release_id=name)
        by_study[about.study].setdefault(about.release_id, name)
    return {name for releases in by_study.values() for name in list(releases.values())[:count]}


def _abandoned(workspace: Workspace, key: str, files: Files, since: float) -> Iterator[Litter]:
    """Old attempts and progress beside a result that stays."""
    store, place, attempts = Store(workspace), workspace.store / key, _by_folder(files)
    if len(attempts) > (MANIFEST in files):
        outputs = manifest.outputs.values() if (manifest := store.manifest(key)) else ()
        needed = {stored.attempt for stored in outputs}
        for name in attempts.keys() - needed:
            if _newest(attempts[name]) <= since:
                yield place / name, attempts[name]


def _unclaimed_scans(workspace: Workspace, results: list[Manifest], since: float) -> list[Litter]:
    """Old decoded scans and logits. A cache outside the workspace may serve others, and stays."""
    if workspace.scans.parent != workspace.root:
        return []
    store, wanted = Store(workspace), set[tuple[str, str]]()
    for stored in {r.key: r.outputs[CLAIM] for r in results if CLAIM in r.outputs}.values():
        try:
            wanted |= claimed(Record(store.path(stored)))
        except RunError:
            return []  # A withdrawal has purged it, and decoding again could take days.
    return [
        (workspace.scans / name, {name: stamp})
        for name, stamp in workspace.scans.listing().items()
        if stamp.modified <= since and as_claimed(name) not in wanted
    ]


def _by_folder(files: Files) -> dict[str, dict[str, Stamp]]:
    folders: dict[str, dict[str, Stamp]] = defaultdict(dict)
    for name, stamp in files.items():
        folder, is_below, rest = name.partition("/")
        if is_below:
            folders[folder][rest] = stamp
    return folders


def _newest(files: Files) -> float:
    return max(stamp.modified for stamp in files.values())
