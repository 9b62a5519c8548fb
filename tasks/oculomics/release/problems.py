"""Faults in a release, gathered so that they can all be reported at once."""

from collections.abc import Iterable
from dataclasses import dataclass

from oculomics.errors import BadInputError

LISTED_ROWS = 10_000


@dataclass(frozen=True)
class Problem:
    """One kind of fault in one column. Only `rows` may identify people or hold their values."""

    place: str
    fault: str
    remedy: str
    rows: tuple[str, ...] = ()

    def __str__(self) -> str:
        count = f" in {len(self.rows):,} row{'s' * (len(self.rows) > 1)}" if self.rows else ""
        return f"{self.place}: {self.fault}{count}. {self.remedy}"


def describe_rows(participant_ids: Iterable[object], values: Iterable[object]) -> tuple[str, ...]:
    """Lines for the restricted file."""
    pairs = zip(participant_ids, values, strict=True)
    return tuple(f"participant {who!r}, value {value!r}" for who, value in pairs)


def refusal(problems: list[Problem]) -> BadInputError:
    """The error that stops a run."""
    listing = [
        "\n  ".join([str(problem), *problem.rows[:LISTED_ROWS]])
        for problem in problems
        if problem.rows
    ]
    message = "\n  ".join(["The release was refused:", *map(str, problems)])
    return BadInputError(message, details="\n".join(listing))
