"""What became of each node in one run, for the nodes after it and for the scheduler."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from pydantic import BaseModel, Field

from oculomics.errors import BadInputError, DriftError, SetupError, safe_message
from oculomics.runtime.digests import digest_value
from oculomics.runtime.store import Manifest
from oculomics.runtime.workspace import Workspace, settle

ABOUT, RESULT = "about", ".json"


class About(BaseModel):
    """What a run was of, which decides how long its results are kept."""

    study: str
    release_id: str
    run_id: str = ""
    began: float = Field(default_factory=time.time)


class Receipt(Manifest):
    """A node's result, and whether it was already in the store."""

    cached: bool = False


class Failure(BaseModel):
    """Why a node's last attempt failed, in words that name no participant."""

    message: str
    is_bad_input: bool = False
    is_drift: bool = False

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """What may be told of an error."""
        return cls(
            message=safe_message(error),
            is_bad_input=isinstance(error, BadInputError),
            is_drift=isinstance(error, DriftError),
        )


class Receipts:
    """One run's folder."""

    def __init__(self, workspace: Workspace, run_id: str) -> None:
        # A scheduler's run ids are free text, and unsafe as folder names.
        self._folder = workspace.runs / digest_value(run_id)[:24]

    def claim(self, definition: str) -> None:
        """Tie a run to its files, so that one release's results cannot go out as another's."""
        if settle(self._folder / "definition", definition) != definition:
            raise BadInputError(
                "The study file, release.yaml or a list of withdrawals has changed since this run "
                "began. Start a new run."
            )

    def describe(self, about: About) -> About:
        """Say what the run is of, and return what was said when it began."""
        return About.model_validate_json(settle(self._folder / ABOUT, about.model_dump_json()))

    def forget(self, node_id: str) -> None:
        """Drop a node's notes before it runs again, so that a failure cannot leave stale ones."""
        for suffix in RESULT, ".failure":
            (self._folder / f"{node_id}{suffix}").remove()

    def record(self, node_id: str, note: Receipt | Failure) -> None:
        """Note how a node ended."""
        suffix = RESULT if isinstance(note, Receipt) else ".failure"
        (self._folder / f"{node_id}{suffix}").write(note.model_dump_json(indent=1).encode())

    @contextmanager
    def noting_failure(self, node_id: str) -> Iterator[None]:
        """Leave word of any error in a block, if the workspace will take it."""
        try:
            yield
        except Exception as error:
            with suppress(SetupError, OSError):
                self.record(node_id, Failure.of(error))
            raise

    def result(self, node_id: str) -> Receipt | None:
        """A node's result, if it has finished in this run."""
        text = (self._folder / f"{node_id}{RESULT}").read()
        return Receipt.model_validate_json(text) if text else None

    def failure(self, node_id: str) -> Failure | None:
        """Why a node failed, if it lived to say so."""
        text = (self._folder / f"{node_id}.failure").read()
        return Failure.model_validate_json(text) if text else None
