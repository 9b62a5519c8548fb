"""Warnings as they may be quoted outside the secure environment.

A number survives only in a phrase that is known not to count people. Any other is rounded if it
reads as a count and withheld if not, so a warning that is added or reworded is still safe.
"""

import re

from oculomics.cohort.small_counts import in_words

WITHHELD = "[withheld]"
WHOLE = r"\d+(?:,\d{3})*"
NOT_PEOPLE = (
    r"^(?:The release lacks field|The codes that define) .*",
    r"^(?:New|Lost) since the previous release: .*",
    r"^'.*' is the title of several fields",
    r"^Fewer than \d+ test people",
    r"\bfield \d+",
    r"training on the release [\w.-]+",
    r"the cohort [\w.-]+(?:, and this is [\w.-]+| was lost)",
    r"[\w.-]+-[0-9a-f]{12}\b",  # A model version.
    r"(?:AUC|Brier score)(?: is)? \d\.\d{3} against \d\.\d{3}",
    r"\d+\N{MULTIPLICATION SIGN}\d+ thumbnail",
    r"(?<=\d) from [^;]+ px, \d+-bit",  # A scanner.
    r"in late 2022",
    r"each of \d+ folds and the test set needs at least \d+",
    rf"{WHOLE} (?:of the {WHOLE} )?(?:variants|devices)\b",
    rf": {WHOLE} matched\b.*",  # An account of variants, which ends its warning.
)
NUMBER = re.compile(
    rf"(?P<kept>{'|'.join(NOT_PEOPLE)})"
    r"|(?P<name>[^\W\d]\w*(?:\.\d+)?)"
    rf"|(?P<count>{WHOLE})(?= [^\W\d])"
    r"|\d+(?:[.,]\d+)*(?:e[-+]?\d+)?%?"
)
FIGURE = r"-?[\d,.]+(?:e[-+]\d+)?"
DRIFT = re.compile(rf"(.*) went from ({FIGURE}) to ({FIGURE})(, past `drift\.\w+`\.)", re.DOTALL)


def screened(message: str) -> str:
    """One warning. Drift keeps only its direction, as its shares are exact fractions."""
    if drift := DRIFT.fullmatch(message):
        then, now = (float(drift[group].replace(",", "")) for group in (2, 3))
        return f"{drift[1]} {'rose' if now > then else 'fell'}{drift[4]}"
    return NUMBER.sub(_told, message)


def _told(found: re.Match[str]) -> str:
    if not found["count"]:
        return found["kept"] or found["name"] or WITHHELD
    words = in_words(int(found["count"].replace(",", "")))
    return words if found.start() else words.capitalize()
