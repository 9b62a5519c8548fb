"""The `risk` study's file."""

import re
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from oculomics.documents import Document
from oculomics.fusion.options import Boosting
from oculomics.genetics.options import Gwas, Ldpred, LdReference, Share
from oculomics.imaging.options import ColourRecipe, Network, Training
from oculomics.release.request import ColumnName, Request
from oculomics.studies.intake.settings import (
    RESERVED,
    CohortStudy,
    Genotyping,
    Scanning,
)
from oculomics.studies.retina import arms
from oculomics.studies.risk.features import BUILT_IN, IDS_PROXY, OPTIONAL

PUBLISHED_AGGREGATION = Boosting(
    max_depth=(3,), min_child_weight=(1.0,), learning_rate=0.01, patience_rounds=10, subsample=1.0
)


def _is_free(name: str) -> str:
    if name in BUILT_IN | RESERVED | {*OPTIONAL, "population", "learner", "features", "score"}:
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
    ids_igs: bool = False
    """Also fit a polygenic score of the IDS, as one more predictor."""
    scores: dict[ScoreName, OutsideScore] = Field(default={})
    """Further predictors by name, each with `weights`, or with `sumstats` and perhaps `n`."""
    build: Literal["GRCh37", "GRCh38"] | None = None
    """The genotypes' genome build. A scoring file that declares another is refused."""


class Scoring(Scanning):
    """A score of the disease from one modality's images."""

    network: Network = Network()
    per_slice: bool = False
    """Train a network for each slice, as the paper does, and not one that knows the position."""
    training: Training = Training()
    aggregation: Boosting = PUBLISHED_AGGREGATION


class Imaging(Scoring):
    """The IDS. Null leaves it out."""

    compare: Annotated[tuple[Network | str, ...], Field(max_length=30)] = ()
    """Further networks, of which the best on validation gives the IDS. A bare timm name is like
    `network` without its overrides, and a folder of weights needs a subfolder of that name."""
    map_people: Annotated[int, Field(ge=0, le=1_000)] = 20
    """This many test people with the highest IDS get Grad-CAM maps."""

    @property
    def networks(self) -> list[Network]:
        """`network`, then those that it is compared with."""

        def named(name: str) -> Network:
            is_folder = (weights := self.network.weights) not in ("hub", "random")
            weights += f"/{name}" * is_folder
            return replace(self.network, architecture=name, weights=weights, overrides={})

        return [self.network, *(named(n) if isinstance(n, str) else n for n in self.compare)]

    @model_validator(mode="after")
    def _architectures_differ(self) -> Self:
        if len({short_name(each) for each in self.networks}) < len(self.networks):
            raise ValueError("compare repeats an architecture, or lists that of network")
        return self


class Fundus(Scoring):
    """A score from photographs, as a predictor beside the IDS. Null leaves it out."""

    modality: ColumnName = "fundus"
    """Any but that of `imaging`."""
    recipe: ColourRecipe = ColourRecipe()


class Embeddings(Document):
    """Autoencoders' embeddings, as a predictor in the headline model. Null leaves them out."""

    oct: arms.Oct | None = None
    fundus: arms.Fundus | None = None

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if not (self.oct or self.fundus):
            raise ValueError("give oct, fundus or both")
        return self


def short_name(network: Network) -> str:
    """An architecture as part of a step's id."""
    return re.sub(r"\W", "_", network.architecture, flags=re.ASCII)


class Gate(Document):
    """How far a retrained version may fall short of the current one. Null accepts any."""

    max_auc_drop: Share = 0.02
    """In each population's headline model, on the same test people."""
    max_brier_rise: Annotated[float, Field(ge=0)] = 0.1
    """As a share of the current version's Brier score."""


class RiskStudy(CohortStudy):
    """Genetic, imaging and clinical predictors of one disease, alone and fused."""

    study: Literal["risk"]
    """Which study this is."""
    genetics: Genetics | None = None
    imaging: Imaging | None = None
    fundus: Fundus | None = None
    embeddings: Embeddings | None = None
    fusion: Boosting = Boosting()
    gate: Gate | None = Gate()

    @property
    def populations(self) -> tuple[str, ...]:
        """Those that have models of their own."""
        return ("imaged", "not_imaged") if self.has_imaged else ("not_imaged",)

    @property
    def embedded(self) -> arms.Arms:
        """The modalities that have embeddings."""
        return arms.by_modality(own.oct, own.fundus) if (own := self.embeddings) else {}

    @property
    def request(self) -> Request:
        """What the study needs from a release."""
        request = super().request
        return replace(request, modalities=(*dict.fromkeys([*request.modalities, *self.embedded]),))

    @model_validator(mode="after")
    def _embeddings_have_a_population(self) -> Self:
        if self.embeddings and not self.has_imaged:
            raise ValueError(
                "embeddings join the models of imaged people, and imaging or idps says who those "
                "are; set one of them"
            )
        return self

    @model_validator(mode="after")
    def _the_ids_has_a_proxy_only_if_it_exists(self) -> Self:
        if self.genetics and self.genetics.ids_igs and (IDS_PROXY in self.idps or not self.imaging):
            raise ValueError(f"genetics.ids_igs needs imaging, and no IDP named {IDS_PROXY}")
        return self
