"""One modality's settings, from its files to its embeddings."""

from typing import Literal

from oculomics.studies.retina.autoencoders import FundusModel, OctModel
from oculomics.studies.retina.images import FundusImages, OctImages


class Oct(OctModel, OctImages):
    """An autoencoder of each scan's central slice. Null leaves it out."""


class Fundus(FundusModel, FundusImages):
    """An autoencoder of photographs. Null leaves it out."""


Arm = Oct | Fundus
Arms = dict[Literal["oct", "fundus"], Arm]


def by_modality(*arms: Arm | None) -> Arms:
    """Those that are set."""
    return {arm.modality: arm for arm in arms if arm}
