"""What a study may set about its outcome."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Criterion:
    """Codes in one UK Biobank field, any of which makes a person a case."""

    route: str
    """The kind of evidence. Cases are counted by route."""
    field: int
    """The field's id."""
    codes: tuple[str, ...] = ()
    """Whole codes that qualify."""
    prefixes: tuple[str, ...] = ()
    """Beginnings of codes that qualify. Dots are ignored."""
    excluding: tuple[str, ...] = ()
    """Beginnings of codes that do not qualify after all."""

    def __post_init__(self) -> None:
        if not (self.codes or self.prefixes) or "" in self.prefixes + self.excluding:
            raise ValueError("a criterion needs codes or prefixes, and none may be blank")
