"""The `embeddings` study's file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from oculomics.association.options import Canonical, SparsePls
from oculomics.documents import Document
from oculomics.limits import Positive
from oculomics.release.request import Kind, Request
from oculomics.studies.embeddings.phenome import Phenome
from oculomics.studies.intake.settings import RESERVED, ColumnName, Genotyping, Outcome, Study
from oculomics.studies.retina.arms import Arms, Fundus, Oct, by_modality


class Tests(Document):
    """How the embeddings are set against traits, diseases and metabolites."""

    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """A hit is under this after Bonferroni within its embedding, and as a study-wide FDR."""
    min_per_group: Annotated[int, Field(ge=5)] = 30
    """A disease needs this many cases and controls, and a trait this many people."""
    outlier_sd: Annotated[float, Field(gt=0)] | None = 2.5
    """A trait's values further than this from its mean are left out. Null keeps them."""
    cluster_sizes: dict[str, Annotated[Positive, Field(ge=2)]] = Field(default={"brain": 10})
    """The fewest traits in a group, by family. Any other family's is 3."""
    cca: Canonical = Canonical()
    sparse_pls: SparsePls = SparsePls()


class EmbeddingsStudy(Study):
    """Autoencoders of retinal images, and what their embeddings say about the body."""

    study: Literal["embeddings"]
    """Which study this is."""
    refresh: Literal["retrain"] = "retrain"
    """This study has no score-only refresh."""
    outcome: Outcome | None = None
    """Only balances the split of new people, for a `risk` study that shares it."""
    genetics: Genotyping | None = None
    """Only finds relatives for the split, in a release that does not list them."""
    covariates: dict[ColumnName, Kind] = Field(default={})
    """Compared between people with and without images, beside age, sex and ancestry."""
    oct: Oct | None = None
    fundus: Fundus | None = None
    phenome: Phenome = Phenome()
    tests: Tests = Tests()

    @model_validator(mode="after")
    def _has_images(self) -> Self:
        if not self.arms:
            raise ValueError("give oct, fundus or both")
        if bad := RESERVED & {*self.covariates}:
            raise ValueError(f"{', '.join(sorted(bad))}: reserved, so not a covariate")
        return self

    @property
    def arms(self) -> Arms:
        """The modalities that it has."""
        return by_modality(self.oct, self.fundus)

    @property
    def request(self) -> Request:
        """What the study needs from a release."""
        return self.phenome.added_to(
            Request(
                outcome_column=self.outcome.column if self.outcome else None,
                criteria=self.outcome.criteria if self.outcome else (),
                covariates=self.covariates,
                modalities=tuple(arm.modality for arm in self.arms.values()),
                chromosomes=self.genetics.chromosomes if self.genetics else (),
            )
        )
