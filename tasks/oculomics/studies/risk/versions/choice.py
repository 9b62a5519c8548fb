"""Which version the scoring steps apply: in a retraining run the previous one, if any fits."""

from dataclasses import asdict, dataclass, field, replace
from typing import Self

from oculomics.errors import BadInputError
from oculomics.runtime.artifacts import Record


@dataclass(frozen=True)
class Choice:
    """Each scoring step passes it on, with what it has to add."""

    name: str | None
    is_required: bool = False
    """Its scores are what the run is for. Otherwise they only serve the gate."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, record: Record) -> Self:
        """From an earlier step."""
        return cls(**record.read())

    def write(self, record: Record) -> None:
        """For a later step."""
        record.write(asdict(self))

    def noting(self, *warnings: str) -> Self:
        """With more to be wary of."""
        return replace(self, warnings=[*self.warnings, *warnings])

    def refused(self, cause: str) -> Self:
        """No version, since this one cannot score the release. If it must, that is bad input."""
        if self.is_required:
            raise BadInputError(f"The model version {self.name} cannot score this release: {cause}")
        warning = (
            f"The retrained version is current without passing the gate, because the previous one, "
            f"{self.name}, cannot score this release: {cause}"
        )
        return replace(self, name=None, warnings=[warning])
