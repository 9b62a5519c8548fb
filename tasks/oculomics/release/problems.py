"""Faults in a release, gathered so that they can all be reported at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

LISTED_ROWS = 10_000
LISTED_NAMES = 10


@dataclass(frozen=True)
class Verdict:
    """The outcome of one check, with nothing in it about any one person."""

    kind: str
    """`reading`, `expectation`, `cohort` or `drift`."""
    subject: str
    rule: str
    passed: bool
    n_failed: int | None
    message: str
    n: int | None = None


@dataclass(frozen=True)
class Problem:
    """One kind of fault in one column. Only `rows` may identify people or hold their values."""

    place: str
    fault: str
    remedy: str
    rows: tuple[str, ...] = ()

    @classmethod
    def of_absent(cls, place: str, kind: str, names: Sequence[str]) -> "Problem":
        """One fault for any number of fields or columns that a study names and a release lacks."""
        more = f" or {len(names) - LISTED_NAMES:,} more" if len(names) > LISTED_NAMES else ""
        fault = f"no {kind} {', '.join(names[:LISTED_NAMES])}{more}"
        return cls(place, fault, "Add each, or remove it from the study file.")

    def __str__(self) -> str:
        count = f" in {len(self.rows):,} row{'s' * (len(self.rows) > 1)}" if self.rows else ""
        return f"{self.place}: {self.fault}{count}. {self.remedy}"

    def verdict(self) -> Verdict:
        """The same fault, without its rows."""
        return Verdict("reading", self.place, self.fault, False, len(self.rows) or None, str(self))


def describe_rows(participant_ids: Iterable[object], values: Iterable[object]) -> tuple[str, ...]:
    """Lines for the restricted file."""
    pairs = zip(participant_ids, values, strict=True)
    return tuple(f"participant {who!r}, value {value!r}" for who, value in pairs)


def list_rows(problems: Iterable[Problem]) -> str:
    """The text of the restricted file."""
    listed = (problem for problem in dict.fromkeys(problems) if problem.rows)
    return "\n".join("\n  ".join([str(problem), *problem.rows[:LISTED_ROWS]]) for problem in listed)
