"""What a study may set about its outcome."""

import re
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class Criterion:
    """Codes in one UK Biobank field, any of which makes a person a case."""

    route: str
    """The kind of evidence. Cases are counted by route."""
    field: int
    """The field's id. A field of dates, such as a first occurrence, takes no codes."""
    codes: tuple[str, ...] = ()
    """Whole codes that qualify."""
    prefixes: tuple[str, ...] = ()
    """Beginnings of codes that qualify. Dots are ignored."""
    excluding: tuple[str, ...] = ()
    """Beginnings of codes that do not qualify after all."""

    def __post_init__(self) -> None:
        for code in _plain(self.codes + self.prefixes + self.excluding):
            if not re.fullmatch(r"-?(\d+|[A-Z](\d[A-Z\d]*)?)", code):
                raise ValueError(
                    f"'{code}' is not a code; give each code itself, not a label or a range"
                )

    @property
    def is_open(self) -> bool:
        """Whether any value at all qualifies."""
        return not (self.codes or self.prefixes)

    def matches(self, code: str) -> bool:
        """Whether a code, in capitals and without dots, qualifies."""
        listed = (
            self.is_open or code in _plain(self.codes) or code.startswith(_plain(self.prefixes))
        )
        return listed and not code.startswith(_plain(self.excluding))


@cache
def _plain(codes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(code.replace(".", "").strip().upper() for code in codes)
