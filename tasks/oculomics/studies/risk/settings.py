"""The `risk` study's file."""

from typing import Literal

from oculomics.fusion.options import Boosting
from oculomics.genetics.options import LdpredGrid, LdReference
from oculomics.imaging.options import Network, Training
from oculomics.studies.intake.settings import CohortStudy, Genotyping, Scanning

PUBLISHED_AGGREGATION = Boosting(
    max_depth=(3,), min_child_weight=(1.0,), learning_rate=0.01, patience_rounds=10, subsample=1.0
)


class Genetics(Genotyping):
    """The PRS and the IGSs. Null leaves them out."""

    ld: LdReference = LdReference()
    ldpred: LdpredGrid = LdpredGrid()


class Imaging(Scanning):
    """The IDS. Null leaves it out."""

    network: Network = Network()
    training: Training = Training()
    aggregation: Boosting = PUBLISHED_AGGREGATION


class RiskStudy(CohortStudy):
    """Genetic, imaging and clinical predictors of one disease, alone and fused."""

    study: Literal["risk"]
    """Which study this is."""
    genetics: Genetics | None = None
    imaging: Imaging | None = None
    fusion: Boosting = Boosting()
