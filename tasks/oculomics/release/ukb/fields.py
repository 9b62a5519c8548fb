"""The UK Biobank fields that the platform reads, and what their values mean."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

ID_COLUMN = re.compile(r"(f\.|n_|participant\.)?eid")
"""Matches tidied, lower-case names."""

_COLUMN_DIALECTS = (
    re.compile(r"(?:participant\.)?p(\d+)(?:_i(\d+))?(?:_a(\d+))?"),
    re.compile(r"(?:f\.|n_|s_|ts_|x)?(\d+)[-._](\d+)[._](\d+)"),
)


@dataclass(frozen=True, order=True)
class Slot:
    """A column's place in the dictionary."""

    field: int
    instance: int
    array: int


def slot_of(column: str) -> Slot | None:
    """Parse a tidied column name. A dimension that the name leaves out is 0."""
    for dialect in _COLUMN_DIALECTS:
        if found := dialect.fullmatch(column):
            return Slot(*(int(part or 0) for part in found.groups()))
    return None


@dataclass(frozen=True)
class Trait:
    """A field that gives one canonical column, from the first visit."""

    field: int
    labels: Mapping[int, str] | None = None
    non_answers: tuple[int, ...] = ()


SEXES = {0: "female", 1: "male"}
AGE, SEX, VISIT_DATE, ETHNICITY, EDUCATION = 21003, 31, 53, 21000, 6138
NUMBERS = {"age": AGE, "bmi": 21001, "biobank_prs": 26265}
CATEGORIES = {
    "sex": Trait(SEX, SEXES),
    "education": Trait(
        EDUCATION,
        {
            1: "degree",
            2: "a_level",
            3: "o_level",
            4: "cse",
            5: "nvq",
            6: "professional",
            -7: "none",
        },
        non_answers=(-3,),
    ),
    "centre": Trait(54),
    "ethnicity": Trait(ETHNICITY, non_answers=(-1, -3)),
    "smoking": Trait(20116, {0: "never", 1: "previous", 2: "current"}, non_answers=(-3,)),
    "alcohol": Trait(1558, non_answers=(-3,)),
    "activity": Trait(22032, {0: "low", 1: "moderate", 2: "high"}),
    "health": Trait(2178, {1: "excellent", 2: "good", 3: "fair", 4: "poor"}, non_answers=(-1, -3)),
    "illness": Trait(2188, {0: "no", 1: "yes"}, non_answers=(-1, -3)),
    "batch": Trait(22000),  # Negative batches are real ones.
    "genetic_sex": Trait(22001, SEXES),
}
COVARIATES = (
    *("age", "sex", "education", "centre", "ethnicity", "smoking", "alcohol", "activity"),
    *("health", "illness", "bmi"),
)
FLAGS = {
    "has_aneuploidy": (22019, 1),
    "is_genetic_outlier": (22027, 1),
    "has_unknown_relatives": (22021, -1),
}
"""Each flag's field, and the value that raises it."""
TRAIT_FIELDS = (
    NUMBERS
    | {name: trait.field for name, trait in CATEGORIES.items()}
    | {name: number for name, (number, _) in FLAGS.items()}
)
ANCESTRIES = {"1": "white", "2": "mixed", "3": "asian", "4": "black", "5": "chinese", "6": "other"}
"""By the first digit of the ethnic background."""

DATED_BY = {41270: 41280, 41271: 41281, 41272: 41282}
"""Lists of codes, and the fields that date them position by position."""
ONSET_YEAR = {20002: 20008, 20004: 20010}
"""Self-reported codes, and the decimal years when they began."""
ONSET_AGE = {(6148, "2"): 4689}
"""Answers, and the fields that give the age when they began."""

EYES = ("left", "right")
QUALITY = {"left": 28552, "right": 28553}
IMAGE_FIELDS = {
    21015: ("fundus", "left"),
    21016: ("fundus", "right"),
    21017: ("oct", "left"),
    21018: ("oct", "right"),
}

_LAYERS = {"macula": 27800, "rpe": 27822, "rnfl": 28500, "inl": 28502, "gcipl": 28504} | {
    f"{layer}_{zone}": first + 2 * index
    for layer, first in (
        ("inl_elm", 28506),
        ("elm_isos", 28514),
        ("isos_rpe", 28522),
        ("inl_rpe", 28530),
    )
    for index, zone in enumerate(("central", "inner", "outer", "average"))
}
IDPS = {
    f"{layer}_{eye}": left + index
    for layer, left in _LAYERS.items()
    for index, eye in enumerate(EYES)
} | {
    "disc_diameter_normalised_left": 27851,
    "disc_diameter_left": 27853,
    "cup_to_disc_normalised_left": 27855,
    "cup_to_disc_left": 27857,
}
"""The 46 OCT measures."""
