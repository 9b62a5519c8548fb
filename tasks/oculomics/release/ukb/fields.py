"""The UK Biobank fields that the platform reads."""

import re
from datetime import date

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

DEATH, LOSS = 40000, 191
CENSORING_DATE = date(2022, 5, 31)
"""As in the published study, when hospital and death records were thought complete to this day."""

_REFRACTION = 5085, 5086
_CORNEA_3MM, _CORNEA_6MM = (5096, 5119, 5135, 5156, 5163), (5097, 5118, 5134, 5157, 5162)
BEST_READING = {
    field: index
    for index, group in {5276: _REFRACTION, 5292: _CORNEA_3MM, 5306: _CORNEA_6MM}.items()
    for field in group
}
"""Arrays of the left eye's readings, and the fields that say which is best, counting from 0."""
FAMILIES = {
    "eye": (
        *BEST_READING,
        *(5208, *range(5262, 5266)),  # Acuity and pressure.
        *(field for name, field in IDPS.items() if name.endswith("_left")),
    ),
    "heart": (
        *(102, 4079, 4080, 4194, 4195, 4196, 21021),  # Pulse, pressure and stiffness.
        *(12336, 12338, 12340),  # Resting ECG.
        *(*range(12673, 12679), *range(12680, 12688)),  # Pulse wave analysis.
        *(*range(22420, 22427), *range(24100, 24124)),  # MRI of the chambers and the aorta.
        *range(22670, 22682),  # Carotid ultrasound.
    ),
    "brain": (
        *(4282, 6348, 6350, 6373, 20016, 20023, 20197, 21004, 23324),  # Cognitive tests.
        *(*range(25001, 25040), *range(25781, 25921)),  # Volumes and T2*.
        *(*range(25040, 25056, 2), *range(25761, 25769)),  # Task fMRI.
        *range(25056, 25731),  # Diffusion MRI.
    ),
}
"""Model-selected from the categories that the paper names, as its own lists were not available.

Right eyes, angles, and fields about the equipment or an image's quality are left out.
"""
METABOLITES = (20280, 20281, *range(23400, 23649))
"""All of category 220, from Nightingale Health's NMR."""
