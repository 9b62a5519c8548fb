"""Results by key. A result exists once its manifest does, and never changes after that."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from oculomics.errors import RunError
from oculomics.runtime.artifacts import Role
from oculomics.runtime.workspace import Workspace, unique_name
from oculomics.storage import Local, Location

MANIFEST, PROGRESS = "manifest.json", "progress"


class Stored(BaseModel):
    """One output of a finished step."""

    path: str
    digest: str
    role: Role

    @property
    def attempt(self) -> str:
        """The name of the folder that it is in."""
        return self.path.split("/")[1]


class Manifest(BaseModel):
    """A finished step. Everything but the outputs is kept for the record alone."""

    step: str
    key: str
    outputs: dict[str, Stored]
    image: str
    size: str
    seconds: float
    peak_memory_bytes: int | None = None
    basis: dict[str, str] = {}
    """What the key is a digest of."""


class Store:
    """`<key>/<attempt>/` outputs, each key with at most one manifest."""

    def __init__(self, workspace: Workspace) -> None:
        self._digests = workspace.digests
        self._root = workspace.store

    def path(self, stored: Stored) -> Path:
        """An output on this machine, checked against the digest that it was committed with."""
        place = self._root / stored.path
        path = place.fetch()
        copy = None if isinstance(place, Local) else path
        if self._digests.of_tree(place, copy) != stored.digest:
            raise RunError(f"{place} is damaged. Start a new run, which will compute it again.")
        return path

    def manifest(self, key: str) -> Manifest | None:
        """What was committed under a key, if it can be read, without checking the outputs."""
        with suppress(ValidationError):
            return Manifest.model_validate_json((self._root / key / MANIFEST).read() or b"")
        return None

    def result(self, key: str) -> Manifest | None:
        """The result under a key. A damaged one is dropped, so that its step runs again."""
        file = self._root / key / MANIFEST
        if not file.stamp():
            return None
        if manifest := self.manifest(key):
            outputs = manifest.outputs.values()
            if all(self._digests.of_tree(self._root / o.path) == o.digest for o in outputs):
                return manifest
        file.remove()
        return None

    def begin(self, key: str, withdrawals: str) -> str:
        """A name for one attempt at a key, which says what lists of withdrawals it knew of."""
        return f"{key}/{unique_name()}-{withdrawals}"

    def workplace(self, attempt: str) -> Path:
        """The folder on this machine in which an attempt writes its outputs."""
        (folder := (self._root / attempt).fetch()).mkdir(parents=True, exist_ok=True)
        return folder

    def progress(self, key: str) -> Location:
        """Where every attempt at a key keeps what the next can resume from."""
        return self._root / key / PROGRESS

    def seal(self, attempt: str, path: Path, role: Role) -> Stored:
        """Make an output durable and take its digest."""
        name = f"{attempt}/{path.name}"
        (self._root / name).put(path)
        return Stored(path=name, digest=self._digests.of_tree(self._root / name, path), role=role)

    def abandon(self, attempt: str) -> None:
        """Remove whatever an attempt has written."""
        (self._root / attempt).remove()

    def commit(self, manifest: Manifest, attempt: str) -> Manifest:
        """Create the manifest if it is absent. An attempt that loses the race adopts the winner."""
        text = manifest.model_dump_json(indent=1).encode()
        while True:
            try:
                (self._root / manifest.key / MANIFEST).write(text, overwrite=False)
            except FileExistsError:
                if winner := self.result(manifest.key):
                    # A request whose answer was lost is sent again, and then loses to itself.
                    if winner.outputs != manifest.outputs:
                        self.abandon(attempt)
                    return winner
            else:
                return manifest
