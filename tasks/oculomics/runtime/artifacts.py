"""What steps hand to one another: a table, a JSON record or a folder of files."""

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Artifact:
    """One output of one step."""

    suffix: ClassVar[str] = ""
    path: Path


class Folder(Artifact):
    """Files in a method's own layout. The folder exists when the step starts."""


class Table(Artifact):
    """A data frame, stored as Parquet without its index."""

    suffix = ".parquet"

    def read(self) -> "pd.DataFrame":
        """Load the whole table."""
        import pandas as pd

        return pd.read_parquet(self.path)

    def write(self, frame: "pd.DataFrame") -> None:
        """Store the table."""
        frame.to_parquet(self.path, index=False, compression="zstd")


class Record(Artifact):
    """A small JSON value."""

    suffix = ".json"

    def read(self) -> Any:
        """Load the value."""
        return json.loads(self.path.read_bytes())

    def write(self, value: object) -> None:
        """Store the value."""
        self.path.write_text(json.dumps(value))


class Role(StrEnum):
    """Marks a step's parameter as an input, an output of one privacy class, or its progress."""

    INPUT = "input"
    PARTICIPANT = "participant"
    MODEL = "model"
    AGGREGATE = "aggregate"
    PROGRESS = "progress"


A = TypeVar("A", bound=Artifact)
In = Annotated[A, Role.INPUT]
Out = Annotated[A, Role.PARTICIPANT]
ModelOut = Annotated[A, Role.MODEL]
AggregateOut = Annotated[A, Role.AGGREGATE]
Progress = Annotated[Folder, Role.PROGRESS]
"""Outlives a failed attempt, for the next one with the same key. It goes once one succeeds."""
