"""The traits, metabolites and diseases that embeddings are tested against."""

from collections import Counter
from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from oculomics.documents import Document
from oculomics.release.request import ColumnName, Disease, Request
from oculomics.runtime.plan import Node, Plan, Ref
from oculomics.studies.embeddings.steps import phenotypes

RESERVED = frozenset({"participant_id", "visit", "date", "age", "is_male"})


class Phenome(Document):
    """A name is a column of the participant table, or a UK Biobank field as in `p5262`."""

    traits: dict[str, tuple[ColumnName, ...]] = Field(default={})
    """Numeric traits, by family."""
    metabolites: tuple[ColumnName, ...] = ()
    """Measured at the first visit."""
    diseases: dict[str, dict[str, Disease]] = Field(default={})
    """By family, and then by the key that results give them."""
    needs_review: bool = False
    """The report warns that no clinician has reviewed the lists of diseases."""

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        families = [*self.traits.values(), self.metabolites, *self.diseases.values()]
        counts = Counter(name for family in families for name in family)
        if bad := [name for name, count in counts.items() if count > 1 or name in RESERVED]:
            raise ValueError(f"{', '.join(bad)}: reserved, or listed twice")
        return self

    def added_to(self, request: Request) -> Request:
        """A request that asks for all of this too, and for ages at each visit."""
        return replace(
            request,
            has_phenome=True,
            traits=tuple(name for family in self.traits.values() for name in family),
            metabolites=self.metabolites,
            diseases={key: d for family in self.diseases.values() for key, d in family.items()},
        )


def add_phenotypes(plan: Plan, name: str, phenome: Phenome, tables: Node, embeddings: Ref) -> Node:
    """Everyone's phenotypes, as of the image behind their embedding.

    `tables` is `validate_release`'s node. `embeddings` has `participant_id`, `visit` and `date`.
    """
    return plan.add(
        phenotypes.derive_phenotypes,
        at=name,
        embeddings=embeddings,
        **{each: tables[each] for each in ("participants", "visits", "diagnoses", "follow_up")},
        all_traits=tables["traits"],
        all_metabolites=tables["metabolites"],
        findings=tables["findings"],
        trait_names=phenome.traits,
        metabolite_names=phenome.metabolites,
        diseases=phenome.diseases,
        needs_review=phenome.needs_review,
    )
