"""A step is a typed function, and its signature is its whole declaration."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

from oculomics.errors import BadInputError
from oculomics.programs import Program
from oculomics.runtime.artifacts import Artifact, Role
from oculomics.runtime.digests import digest_value
from oculomics.runtime.receipts import About, Receipts
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local, Location

Image = Literal["genetics", "regenie", "imaging", "analysis"]


class Size(StrEnum):
    """The class of machine that a step wants. It never affects the result."""

    SMALL = "small"
    LARGE = "large"
    GPU = "gpu"


@dataclass(frozen=True)
class Run:
    """One pass of a study over a release."""

    id: str
    workspace: Workspace
    study_file: Path
    release_file: Location

    @property
    def receipts(self) -> Receipts:
        """What has become of its nodes."""
        return Receipts(self.workspace, self.id)

    def definition(self) -> str:
        """A digest of the two files and the withdrawals, which must not change while it lasts."""
        files = [(file.read() or b"").hex() for file in (Local(self.study_file), self.release_file)]
        return digest_value([files, self.workspace.withdrawal_state()])

    def require_unchanged(self) -> None:
        """Refuse to go on if any of those has changed since the run began."""
        self.receipts.claim(self.definition())

    def last_published(self, study: str) -> About | None:
        """The run whose results the study's readers see."""
        text = (self.workspace.published / study).read()
        return About.model_validate_json(text) if text else None

    def require_latest(self, study: str, release_id: str) -> About:
        """Note what the run is of. Resuming an old one must not undo what a later one published."""
        about = self.receipts.describe(About(study=study, release_id=release_id, run_id=self.id))
        last = self.last_published(study) or about
        if last.began > about.began and last.release_id != release_id:
            raise BadInputError(
                f"A run that began after this one has published the release {last.release_id}. To "
                f"go back to {release_id}, start a new run."
            )
        return about


class Source(ABC):
    """Something outside the store that a step uses, such as a release's files or the ledger."""

    updated_by_step: ClassVar[bool] = False
    """The step brings this source up to date, and doing so twice changes nothing more. Its result
    is therefore filed under the fingerprint that it leaves behind."""

    run: Run

    def during(self, run: Run) -> Self:
        """This source, as one run sees it."""
        bound = copy.copy(self)
        bound.run = run
        return bound

    @abstractmethod
    def fingerprint(self) -> object:
        """A JSON value that changes whenever the step would have to run again."""

    def forget_withdrawn(self) -> None:  # noqa: B027
        """Remove whatever the step has written here of people who withdrew while it ran."""


@dataclass(frozen=True)
class Port:
    """An input or output of a step."""

    kind: type[Artifact]
    role: Role


@dataclass(frozen=True, eq=False)
class Step:
    """A function, with what the runtime needs to know to run it."""

    function: Callable[..., None]
    image: Image
    size: Size
    programs: tuple[Program, ...]
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    progress: dict[str, Port]

    @property
    def name(self) -> str:
        """The function's name."""
        return self.function.__name__

    @property
    def summary(self) -> str:
        """The first line of the function's docstring."""
        return (inspect.getdoc(self.function) or "").partition("\n")[0]


def step(
    *, image: Image, size: Size = Size.SMALL, programs: tuple[Program, ...] = ()
) -> Callable[[Callable[..., None]], Step]:
    """Declare a step.

    Parameters annotated `In[...]` (alone, optional or in a dict) are other steps' outputs. `Out`,
    `ModelOut` and `AggregateOut` are its own, and `Progress` lets it resume. The rest are sources
    and settings.
    """

    def declare(function: Callable[..., None]) -> Step:
        hints = get_type_hints(function, include_extras=True)
        ports = {name: port for name, hint in hints.items() if (port := _port(hint))}
        inputs = {name: port for name, port in ports.items() if port.role is Role.INPUT}
        progress = {name: port for name, port in ports.items() if port.role is Role.PROGRESS}
        outputs = {name: port for name, port in ports.items() if name not in inputs | progress}
        return Step(function, image, size, programs, inputs, outputs, progress)

    return declare


def _port(hint: object) -> Port | None:
    parts = get_args(hint)
    if get_origin(hint) is Annotated and isinstance(parts[1], Role):
        return Port(*parts)
    return next(filter(None, map(_port, parts)), None)
