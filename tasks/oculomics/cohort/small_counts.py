"""How a count of people may be told outside the secure environment.

Blanking a small count is not enough, since totals, complements and the next release give it away
by subtraction. So every other count is rounded, and a difference is never known exactly.
"""

MIN_PEOPLE = 5
BASE = 2 * MIN_PEOPLE
"""So the counts that are withheld are those that round to nothing, 0 among them."""


def rounded(count: float) -> int | None:
    """To the nearest ten, with halves going up; or None for under five."""
    return int((count + MIN_PEOPLE) // BASE * BASE) or None


def in_words(count: float) -> str:
    """The same, for a sentence."""
    return f"about {told:,}" if (told := rounded(count)) else f"fewer than {MIN_PEOPLE}"
