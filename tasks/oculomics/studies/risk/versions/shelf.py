"""One study's model versions in the workspace. A version exists once its manifest does."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.runtime.step import Source
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local, Location
from oculomics.storage.local import digest_file
from oculomics.studies.risk.versions.manifest import Manifest, damaged

MANIFEST, CARD = "manifest.json", "card.html"


@dataclass(frozen=True)
class Version:
    """A version that is on the shelf."""

    manifest: Manifest
    folder: Location

    @property
    def name(self) -> str:
        """As a study file pins it."""
        return self.manifest.name

    def fetch(self, part: str) -> Path:
        """One of its files or folders on this machine, checked against the manifest."""
        path, listed = (self.folder / part).fetch(), self.manifest.files
        expected = {name: listed[name] for name in listed if Path(name).is_relative_to(part)}
        found = digests_under({part: path})
        if wrong := [name for name in expected | found if expected.get(name) != found.get(name)]:
            raise damaged(self.name, wrong[0])
        return path


class Shelf:
    """`versions/NAME/`, with which is current, and which was last put forward against which."""

    def __init__(self, workspace: Workspace, study: str) -> None:
        self._workspace, self._study = workspace, study
        root = workspace.models / study
        self.versions = root / "versions"
        self._current, self._trial = root / "current.json", root / "trial.json"

    def names(self) -> list[str]:
        """Every whole version."""
        return [n for n in self.versions.folders() if (self.versions / n / MANIFEST).stamp()]

    def open(self, name: str) -> Version:
        """A version by name."""
        if (content := (self.versions / name / MANIFEST).read()) is None:
            raise BadInputError(
                f"The study {self._study} has no model version {name}. It has "
                f"{', '.join(self.names()) or 'none'}. Set `version` to one, restore that one, or "
                "retrain with `gate: null`."
            )
        return Version(Manifest.parse(content, name), self.versions / name)

    def add(self, manifest: Manifest, parts: Mapping[str, Path], card: str) -> None:
        """Copy in whatever is not there intact. Racing writers of one name write the same bytes."""
        folder = self.versions / manifest.name
        held = self._workspace.digests.of_present([folder / name for name in manifest.files])
        files = _files_under(parts)
        for (name, digest), found in zip(manifest.files.items(), held, strict=True):
            if found != digest:
                (folder / name).put(files[name])
        for name in {*folder.names()} - {*files, CARD, MANIFEST}:
            (folder / name).remove()
        for name, text in (CARD, card), (MANIFEST, manifest.text()):
            if (folder / name).read() != text.encode():
                (folder / name).write(text.encode())

    def current(self) -> str | None:
        """The version that a score-only refresh applies, unless the study pins another."""
        return self._read(self._current, "version")

    def make_current(self, name: str) -> None:
        """One write."""
        self._current.write(json.dumps({"version": name}).encode())

    def on_trial(self) -> str | None:
        """The version that was last put forward."""
        return self._read(self._trial, "candidate")

    def rival(self) -> str | None:
        """The version that it had to match."""
        return self._read(self._trial, "previous")

    def put_forward(self, name: str) -> str | None:
        """Begin a version's trial, and return the version that it must match, if there is one.

        A repeated trial keeps its rival, so that a rerun reaches the same verdict from the cache.
        """
        previous = self.rival()
        if self.on_trial() != name or (previous and previous not in self.names()):
            previous = None if (current := self.current()) == name else current
            self._trial.write(json.dumps({"candidate": name, "previous": previous}).encode())
        return previous

    def _read(self, file: Location, key: str) -> str | None:
        try:
            name: str | None = None if (text := file.read()) is None else json.loads(text)[key]
        except (KeyError, TypeError, ValueError):
            raise BadInputError(f"{file} is damaged. Restore it, or remove it.") from None
        return name


@dataclass
class Versions(Source):
    """For a step that is told which version to read."""

    study: str

    @property
    def shelf(self) -> Shelf:
        """The study's."""
        return Shelf(self.run.workspace, self.study)

    def fingerprint(self) -> object:
        """Nothing, because a version's name holds a digest of its content."""
        return None


def digests_under(parts: Mapping[str, Path]) -> dict[str, str]:
    """The SHA-256 of every file in some files and folders, by its name in a version."""
    return {name: digest_file(path) for name, path in _files_under(parts).items()}


def _files_under(parts: Mapping[str, Path]) -> dict[str, Path]:
    return {
        (Path(part) / name).as_posix(): path / name
        for part, path in parts.items()
        for name in Local(path).names()
    }
