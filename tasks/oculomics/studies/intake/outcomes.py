"""The outcomes that `init --outcome` can name."""

from pathlib import Path

import yaml

from oculomics import cohort
from oculomics.cohort.options import Criterion
from oculomics.documents import read_document
from oculomics.studies.intake.settings import Outcome

FOLDER = Path(cohort.__file__).parent


def glaucoma() -> Outcome:
    """By four routes."""
    return read_document(FOLDER / "glaucoma.yaml", Outcome)


def disease_lists() -> dict[str, dict[str, Outcome]]:
    """Eye, neurodegenerative and cardiovascular diseases, keyed by ICD-10 code."""
    lists = yaml.safe_load((FOLDER / "diseases.yaml").read_bytes())
    return {
        group: {
            code: Outcome(
                name=disease["name"],
                needs_review=True,
                criteria=tuple(Criterion("first occurrence", field) for field in disease["fields"]),
            )
            for code, disease in diseases.items()
        }
        for group, diseases in lists.items()
    }


def shipped_outcomes() -> dict[str, Outcome]:
    """Glaucoma and every listed disease, by lower-case key."""
    listed = {code.lower(): o for group in disease_lists().values() for code, o in group.items()}
    return {"glaucoma": glaucoma()} | listed
