"""The UK Biobank fields that the platform reads."""

import re

ID_COLUMN = re.compile(r"(f\.|n_|participant\.)?eid|participant[_.]id")
"""Matches tidied, lower-case names."""

AGE, VISIT_DATE = 21003, 53
COVARIATES = {"age": AGE, "sex": 31, "education": 6138, "centre": 54, "ethnicity": 21000}
COVARIATES |= {"smoking": 20116, "alcohol": 1558, "activity": 22032, "health": 2178}
COVARIATES |= {"illness": 2188, "bmi": 21001}
TRAITS = COVARIATES | {"biobank_prs": 26265, "batch": 22000, "genetic_sex": 22001}
"""Fields that give one canonical column each, from the first visit."""
FLAGS = {
    "has_aneuploidy": (22019, "1"),
    "is_genetic_outlier": (22027, "1"),
    "has_unknown_relatives": (22021, "-1"),
}
"""Each flag's field, and the code that raises it."""
ANCESTRIES = {1: "white", 2: "mixed", 3: "asian", 4: "black", 5: "chinese", 6: "other"}
"""By the first digit of the ethnic background."""

DATED_BY = {41270: 41280, 41271: 41281, 41272: 41282, 41200: 41260, 41202: 41262, 41203: 41263}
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
    21011: ("oct", "left"),
    21013: ("oct", "right"),
    21012: ("oct", "left"),
    21014: ("oct", "right"),
}
"""In order of preference: PNG, then FDA, then FDS."""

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
