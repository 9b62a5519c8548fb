"""The part of a study file that every study has."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from oculomics.cohort.options import Criterion
from oculomics.documents import Document, Name
from oculomics.genetics.options import Components, Share, VariantQc
from oculomics.imaging.options import Recipe
from oculomics.release.manifest import Autosome
from oculomics.release.options import DriftLimits
from oculomics.release.request import ColumnName as ColumnName
from oculomics.release.request import Kind, Request

Refresh = Literal["retrain", "score"]
RESERVED = frozenset(
    {"participant_id", "is_case", "family_id", "fold", "split", "visit", "visit_date", "date"}
)
"""Columns that can never be predictors."""


class Outcome(Document):
    """The disease: a column of the participant table, or codes in UK Biobank's fields."""

    name: str
    """What the report calls it."""
    needs_review: bool = False
    """The report warns that no clinician has reviewed the codes."""
    column: ColumnName | None = None
    """Holds 1 for a case and 0 for a control. People with a blank are left out."""
    criteria: tuple[Criterion, ...] = ()
    """Anyone who meets one is a case, and everyone else is a control."""

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if bool(self.column) == bool(self.criteria):
            raise ValueError("give either a column or criteria")
        return self


class Genotyping(Document):
    """Genotypes and their quality control."""

    chromosomes: Annotated[
        tuple[Autosome, ...], Field(min_length=1), AfterValidator(lambda c: tuple(sorted({*c})))
    ]
    """The autosomes to use."""
    min_call_rate: Share = 0.95
    """People with fewer of the kept variants called are excluded."""
    variants: VariantQc = VariantQc()
    components: Components = Components()


class Scanning(Document):
    """Which images are used, and how they are decoded."""

    modality: ColumnName
    """`oct`, `fundus` or the name of a map."""
    quality_above: float | None = None
    """Scans are used only if their quality is known, and above this."""
    max_set_aside: Share = 0.05
    """The run stops if more than this share of the scans are unreadable, blank or short."""
    recipe: Recipe = Recipe()


class Study(Document):
    """What the gate, the split and the front ends need of any study."""

    refreshes: ClassVar[tuple[Refresh, ...]] = ("retrain",)
    needs_cases: ClassVar[bool] = False

    study: str
    """Which study this is."""
    name: Name
    """Results are published under this name."""
    refresh: Refresh = "retrain"
    seed: int = Field(default=1, ge=0, lt=2**31)
    """Fixes the split of new people, and every fit."""
    outcome: Outcome | None = None
    ancestries: tuple[str, ...] = ()
    """Keep only these ancestry groups, such as `[white]`. Empty keeps everyone."""
    drift: DriftLimits = DriftLimits()
    genetics: Genotyping | None = None

    @property
    @abstractmethod
    def request(self) -> Request:
        """What the study needs from a release."""


class CohortStudy(Study):
    """A study of one outcome in one cohort."""

    refreshes = get_args(Refresh)
    needs_cases = True

    refresh: Refresh = "retrain"
    """`retrain` fits and freezes a model version. `score` applies a frozen one, and fits none."""
    version: Name | None = None
    """The model version that `score` applies. Null is the current one."""
    outcome: Outcome
    covariates: dict[ColumnName, Kind] = Field(default={})
    """Clinical predictors, each a `number` or a `category`. `p5262` names a UK Biobank field."""
    idps: tuple[ColumnName, ...] = ()
    """Measures taken from images. A name that ends `_left` or `_right` belongs to that eye."""
    idp_quality_above: float | None = None
    """An eye's IDPs are used only if the scan behind them has a quality above this."""
    imaging: Scanning | None = None
    fundus: Scanning | None = None

    @model_validator(mode="after")
    def _predictors_are_distinct(self) -> Self:
        predictors = [*self.covariates, *self.idps]
        banned = {*RESERVED, self.outcome.column}
        if bad := {name for name in predictors if name in banned or predictors.count(name) > 1}:
            raise ValueError(f"{', '.join(sorted(bad))}: the outcome, reserved, or listed twice")
        return self

    @model_validator(mode="after")
    def _photographs_are_a_second_modality(self) -> Self:
        if self.fundus and (not self.imaging or self.imaging.modality == self.fundus.modality):
            raise ValueError("fundus adds to another modality; put a single one under imaging")
        return self

    @property
    def has_imaged(self) -> bool:
        """Whether anyone can count as imaged."""
        return bool(self.imaging or self.idps)

    @property
    def request(self) -> Request:
        """What the study needs from a release."""
        return Request(
            outcome_column=self.outcome.column,
            criteria=self.outcome.criteria,
            covariates=self.covariates,
            idps=self.idps,
            modalities=tuple(each.modality for each in (self.imaging, self.fundus) if each),
            chromosomes=self.genetics.chromosomes if self.genetics else (),
        )
