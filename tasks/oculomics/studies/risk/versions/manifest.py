"""What a model version says about itself, and whether a study may still use it."""

import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from oculomics.errors import BadInputError
from oculomics.imaging.options import Network
from oculomics.release.manifest import Release
from oculomics.runtime.digests import digest_value
from oculomics.studies.intake.ledger import Lineage

FORMAT = 1
DIGEST_LENGTH = 12
WITHDRAWN = "it was trained on someone who has since withdrawn"


class Arm(BaseModel):
    """How to build the networks behind one imaging score."""

    network: Network
    per_slice: bool


class Manifest(BaseModel):
    """It names no person, and no place outside the version's own folder."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    name: str = ""
    """The training release, then a digest of everything else here."""
    study: str
    release_id: str
    cohort: str
    simulated: bool
    ledger: list[str]
    """A digest of each of the ledger's batches that training drew on."""
    definition: dict[str, Any]
    """The settings that give the models' inputs and output their meaning."""
    settings: dict[str, Any]
    """All that the study file said about training."""
    arms: dict[str, Arm]
    files: dict[str, str]
    """The SHA-256 of each."""

    def named(self) -> Self:
        """With its name, so that equal versions are one version."""
        return self.model_copy(update={"name": _name_of(self.model_dump(mode="json"))})

    def text(self) -> str:
        """Its file's content."""
        return json.dumps(self.model_dump(mode="json"), indent=1)

    @classmethod
    def parse(cls, content: bytes, name: str) -> Self:
        """Refuse a newer format, and a manifest that is not the one its name promises."""
        try:
            fields = json.loads(content)
            if fields["format"] > FORMAT:
                raise BadInputError(
                    f"The model version {name} has format {fields['format']}, and this oculomics "
                    f"reads format {FORMAT}. Upgrade oculomics."
                )
            if fields["name"] == _name_of(fields) == name:
                return cls.model_validate(fields)
        except (KeyError, TypeError, ValueError):
            pass
        raise damaged(name, "its manifest")

    def misfit(
        self, definition: Mapping[str, Any], release: Release, ledger: Lineage
    ) -> str | None:
        """Why it cannot score this study's release, or None if it can."""
        if changed := differences(self.definition, definition):
            return f"the study's {changed} changed after training"
        if self.simulated != release.simulated:
            return f"it was trained on {'simulated' if self.simulated else 'real'} data"
        if self.cohort != release.cohort:
            return f"it was trained on the cohort {self.cohort}, and this is {release.cohort}"
        return self.ledger_fault(ledger)

    def ledger_fault(self, ledger: Lineage) -> str | None:
        """Why its cohort's ledger cannot say who trained it, or None if it can."""
        known = [digest in batch for digest, batch in zip(self.ledger, ledger, strict=False)]
        if sum(known) < len(self.ledger):
            return (
                f"the ledger of the cohort {self.cohort} was lost or changed after training, so "
                "who trained each fold is unknown"
            )
        return None

    def has_lost_trainees(self, ledger: Lineage) -> bool:
        """Whether anyone from its development folds has withdrawn. The ledger must fit it."""
        return any(batch[digest] for digest, batch in zip(self.ledger, ledger, strict=False))


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """The keys whose values differ, as a message lists them."""
    return ", ".join(f"`{key}`" for key in {**then, **now} if then.get(key) != now.get(key))


def processing_of(modality: str) -> str:
    """The definition's key for the versions of what prepares the images to be embedded."""
    return f"embeddings.{modality}.processing"


def damaged(name: str, part: str) -> BadInputError:
    """The error for a version whose files are not as they were written."""
    return BadInputError(
        f"The model version {name} is damaged: {part} is missing or has changed. Restore it from "
        "a backup, or retrain with `gate: null`."
    )


def _name_of(fields: dict[str, Any]) -> str:
    return f"{fields['release_id'][:80]}-{digest_value(fields | {'name': ''})[:DIGEST_LENGTH]}"
