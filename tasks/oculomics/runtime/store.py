"""Results by key. A result exists once its manifest does, and never changes after that."""

import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from oculomics.errors import BadInputError
from oculomics.files import flush, written_aside
from oculomics.runtime.artifacts import Role
from oculomics.runtime.digests import digest_value, files_under
from oculomics.runtime.workspace import Workspace, unique_name


class Stored(BaseModel):
    """One output of a finished step."""

    path: str
    digest: str
    role: Role


class Manifest(BaseModel):
    """A finished step. Everything but the outputs is kept for the record alone."""

    step: str
    key: str
    outputs: dict[str, Stored]
    image: str
    size: str
    seconds: float


class Store:
    """A folder of `<key>/<attempt>/` outputs, each key with at most one manifest."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = workspace.store

    def path(self, stored: Stored) -> Path:
        """Where an output lies."""
        return self._root / stored.path

    def result(self, key: str) -> Manifest | None:
        """The result under a key. A damaged one is dropped, so that its step runs again."""
        path = self._root / key / "manifest.json"
        try:
            manifest = Manifest.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            pass
        else:
            if all(map(self.is_intact, manifest.outputs.values())):
                return manifest
        path.unlink(missing_ok=True)
        return None

    def is_intact(self, stored: Stored) -> bool:
        """Whether an output still has the content that was committed."""
        return self._workspace.digests.of_tree(self.path(stored)) == stored.digest

    def begin(self, key: str) -> Path:
        """A fresh folder for one attempt's outputs."""
        attempt = self._root / key / unique_name()
        attempt.mkdir(parents=True)
        return attempt

    def progress(self, key: str) -> Path:
        """Where every attempt at a key keeps what the next can resume from."""
        return self._root / key / "progress"

    def seal(self, path: Path, role: Role) -> Stored:
        """Make an output durable and take its digest."""
        for file in files_under(path):
            flush(file)
        digest = self._workspace.digests.of_tree(path)
        return Stored(path=path.relative_to(self._root).as_posix(), digest=digest, role=role)

    def commit(self, manifest: Manifest, attempt: Path) -> Manifest:
        """Create the manifest if it is absent. An attempt that loses the race adopts the winner."""
        while True:
            try:
                target = self._root / manifest.key / "manifest.json"
                with written_aside(target, overwrite=False) as aside:
                    aside.write_text(manifest.model_dump_json(indent=1))
            except FileExistsError:
                if winner := self.result(manifest.key):
                    shutil.rmtree(attempt)
                    return winner
            else:
                return manifest

    def claim(self, run_id: str, definition: str) -> None:
        """Tie a run to its files, so that one release's results cannot go out as another's."""
        path = self._receipt(run_id, "definition").with_suffix("")
        if not path.exists():
            with suppress(FileExistsError), written_aside(path, overwrite=False) as aside:
                aside.write_text(definition)
        if path.read_text() != definition:
            raise BadInputError(
                "The study file or release.yaml has changed since this run began. Start a new run."
            )

    def record(self, run_id: str, node_id: str, manifest: Manifest) -> None:
        """Note which result a node had in a run, for the nodes after it."""
        with written_aside(self._receipt(run_id, node_id)) as aside:
            aside.write_text(manifest.model_dump_json(indent=1))

    def forget(self, run_id: str, node_id: str) -> None:
        """Drop a node's note before it runs again, so that a failure cannot leave a stale one."""
        self._receipt(run_id, node_id).unlink(missing_ok=True)

    def recorded(self, run_id: str, node_id: str) -> Manifest | None:
        """The result that a node had in a run, if it has finished there."""
        path = self._receipt(run_id, node_id)
        return Manifest.model_validate_json(path.read_bytes()) if path.exists() else None

    def _receipt(self, run_id: str, node_id: str) -> Path:
        # A scheduler's run ids are free text, and unsafe as folder names.
        return self._workspace.runs / digest_value(run_id)[:24] / f"{node_id}.json"
