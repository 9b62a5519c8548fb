"""The study file that suits a release."""

from typing import Any, Literal

from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.studies.embeddings.propose_phenome import propose_phenome
from oculomics.studies.embeddings.settings import EmbeddingsStudy
from oculomics.studies.intake.settings import Genotyping
from oculomics.studies.intake.survey import Survey
from oculomics.studies.retina.arms import Fundus, Oct
from oculomics.studies.retina.autoencoders import QUICK_SIZE_PX, quick_model


def propose(release: Release, found: Survey, *, quick: bool) -> EmbeddingsStudy:
    """Full-size settings, or ones that take minutes on two cores. It adds to the survey's notes."""
    if not found.offered.keys() & {"oct", "fundus"}:
        raise BadInputError("The embeddings study needs oct or fundus images, and none was found.")
    phenome, notes = propose_phenome(release)
    found.notes += notes
    tested = {
        name for family in (*phenome.traits.values(), *phenome.diseases.values()) for name in family
    }
    must_infer = found.chromosomes and not found.has_kinship
    return EmbeddingsStudy(
        study="embeddings",
        name="embeddings",
        outcome=found.outcome,
        covariates={name: kind for name, kind in found.covariates.items() if name not in tested},
        genetics=Genotyping(chromosomes=found.chromosomes) if must_infer else None,
        oct=Oct(**_arm("oct", found, quick)) if "oct" in found.offered else None,
        fundus=Fundus(**_arm("fundus", found, quick)) if "fundus" in found.offered else None,
        phenome=phenome,
    )


def _arm(name: Literal["oct", "fundus"], found: Survey, quick: bool) -> dict[str, Any]:
    images, slices = found.offered[name]
    recipe = {"slices": slices} if name == "oct" else {}
    fields = quick_model(name, images) if quick else {}
    if name == "oct" and found.quality_above is None:
        fields["min_quality"] = None
    return fields | {"recipe": recipe | ({"size_px": QUICK_SIZE_PX[name]} if quick else {})}
