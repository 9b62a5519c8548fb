"""What there is to be wary of: for each person in the table, and as counts for the terminal."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd


class Notes:
    """A note's words may name columns, and never a person or a value."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._people: dict[str, set[str]] = defaultdict(set)

    def add(self, participant_ids: Iterable[str], note: str) -> None:
        """Note one thing about some people, who may be none."""
        self._people[note].update(participant_ids)

    def column(self, participant_ids: pd.Series) -> pd.Series:
        """Each person's notes, joined."""
        by_person = defaultdict(list)
        for note, people in self._people.items():
            for each in people:
                by_person[each].append(note)
        return participant_ids.map({each: "; ".join(own) for each, own in by_person.items()})

    def summary(self) -> list[str]:
        """The warnings, and how many people have each note."""
        counts = {note: len(people) for note, people in self._people.items() if people}
        return self.warnings + [
            f"{n:,} {'person' if n == 1 else 'people'}: {note}." for note, n in counts.items()
        ]
