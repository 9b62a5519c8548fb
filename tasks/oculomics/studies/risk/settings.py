"""The `risk` study's file."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from oculomics.documents import Document
from oculomics.fusion.options import Boosting
from oculomics.genetics.options import Gwas, Ldpred, LdReference
from oculomics.imaging.options import Network, Training
from oculomics.studies.intake.settings import RESERVED, CohortStudy, Genotyping, Scanning
from oculomics.studies.risk.features import BUILT_IN

PUBLISHED_AGGREGATION = Boosting(
    max_depth=(3,), min_child_weight=(1.0,), learning_rate=0.01, patience_rounds=10, subsample=1.0
)


def _is_free(name: str) -> str:
    if name in BUILT_IN | RESERVED | {"population", "learner", "features", "score"}:
        raise ValueError(f"{name} is taken; choose another name")
    return name


ScoreName = Annotated[
    str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$"), AfterValidator(_is_free)
]
Files = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]


class OutsideScore(Document):
    """A score from another study. Files are named relative to the study file."""

    weights: str | None = None
    """A PGS Catalog scoring file."""
    sumstats: Files = ()
    """Or summary statistics, in one file or several parts, which LDpred's auto model weighs."""
    n: Annotated[float, Field(gt=0)] | None = None
    """Their effective sample size, if the files lack it."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.weights) == bool(self.sumstats):
            raise ValueError("give either weights or sumstats")
        return self


class Genetics(Genotyping):
    """The PRS and the IGSs. Null leaves them out."""

    variant_list: str | None = None
    """A list such as HapMap3's, relative to the study file. Only its variants are tested."""
    gwas: Gwas = Gwas()
    ld: LdReference = LdReference()
    ldpred: Ldpred = Ldpred()
    adjust_ancestry: bool = False
    """Take the principal components out of every polygenic score's mean and spread."""
    scores: dict[ScoreName, OutsideScore] = Field(default={})
    """Further predictors by name, each with `weights`, or with `sumstats` and perhaps `n`."""
    build: Literal["GRCh37", "GRCh38"] | None = None
    """The genotypes' genome build. A scoring file that declares another is refused."""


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
