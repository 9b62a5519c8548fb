"""The planted links from the retina to traits, metabolites and diseases.

They are far stronger than life, and the diseases far commoner, so that 600 people show them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from oculomics.release.ukb.fields import IDPS, METABOLITES

SHOWN_IN = {"rnfl": "oct", "gcipl": "oct"} | dict.fromkeys(
    ("cup", "disc", "atrophy", "calibre"), "fundus"
)
"""The causes that even a small image shows plainly."""


@dataclass(frozen=True)
class Cluster:
    """Fields that share a cause, and a further factor that has nothing to do with the retina."""

    session: Literal["eye", "baseline", "imaging", "nmr"]
    cause: str | None
    effect: float
    """Standard deviations of a field for each unit of the cause, which for age is a year."""
    scales: dict[int, tuple[float, float]]
    """Each field's mean and standard deviation."""
    shared: float = 0.6
    """That factor's share of the variance that the cause leaves."""


@dataclass(frozen=True)
class Hazard:
    """A disease whose rate is constant over time."""

    field: int
    cause: str | None = None
    ratio: float = 1.0
    """For each unit of the cause."""
    per_year: float = 0.018


def _metabolites(start: int, stop: int, cause: str | None = None, effect: float = 0) -> Cluster:
    scales = dict.fromkeys(METABOLITES[start:stop], (5.0, 1.0))
    return Cluster("nmr", cause, effect, scales, shared=0.1 if cause else 0.4)


CLUSTERS = (
    Cluster("eye", "cup", 0.7, {5262: (16, 3.5), 5263: (15.5, 3.5), 5265: (10.7, 2)}),
    Cluster("eye", "disc", -0.7, {5096: (43, 1.5), 5097: (43, 1.5), 5135: (44, 1.5)}),
    Cluster("eye", "atrophy", -0.7, {5085: (-0.5, 2.7), 5264: (10.6, 2)}),
    Cluster("eye", None, 0, {5086: (0.8, 0.5), 5119: (-0.8, 0.5), 5156: (3, 0.7)}),
    Cluster("baseline", "calibre", -0.7, {4080: (138, 19), 4079: (82, 10), 21021: (9.3, 2)}),
    Cluster("imaging", "calibre", -0.5, {24100: (148, 30), 24101: (60, 13), 24105: (86, 19)}),
    Cluster("imaging", "age", 0.07, dict.fromkeys((22671, 22674, 22677), (680, 120))),
    Cluster("imaging", None, 0, {12336: (62, 10), 12338: (98, 16), 12340: (88, 14)}),
    Cluster(
        "imaging",
        "gcipl",
        0.7,
        {
            left + side: (mean, mean / 10)
            for left, mean in zip(
                range(25011, 25021, 2), (7700, 3400, 4800, 1770, 3800), strict=True
            )
            for side in (0, 1)
        },
    ),
    Cluster("imaging", "rnfl", 0.7, dict.fromkeys(range(25056, 25066), (0.6, 0.03))),
    Cluster("imaging", None, 0, dict.fromkeys(range(25026, 25036), (42, 4))),
    Cluster("imaging", "age", 0.06, {20023: (590, 105), 6348: (225, 45), 6350: (560, 110)}),
    _metabolites(0, 15, "gcipl", 0.8),
    _metabolites(15, 30, "calibre", 0.8),
    _metabolites(30, 45, "age", 0.05),
    *(_metabolites(start, start + 30) for start in range(45, len(METABOLITES), 30)),
)
HAZARDS = {
    "H25": Hazard(131164, "age", 1.1),
    "H31": Hazard(131174, "atrophy", 2.5),
    "H33": Hazard(131178),
    "H35": Hazard(131182, "gcipl", 0.4),
    "H47": Hazard(131198, "cup", 2.5),
    "F03": Hazard(130842, "gcipl", 0.5),
    "G10": Hazard(131012, per_year=0.00005),
    "G20": Hazard(131022),
    "G35": Hazard(131042, "rnfl", 0.4),
    "I10": Hazard(131286, "calibre", 0.4),
    "I21": Hazard(131298, "calibre", 0.5),
    "I48": Hazard(131350),
}
MEASURED = {"macula": "gcipl", "inl_rpe": "inl_elm", "disc": "disc", "cup": "cup"} | {
    layer: layer for layer in ("rnfl", "gcipl", "rpe", "inl_elm", "elm_isos", "isos_rpe", "inl")
}
"""How an IDP's name begins, and what it mostly measures. The first match counts."""


def planted_links() -> pd.DataFrame:
    """`name`, `kind`, `cause`, `effect` and `modality` of all that a study would propose.

    A disease's effect is a log hazard ratio. An IDP's is blank, as it was not planted on that
    scale. `modality` is blank unless its images show the cause plainly.
    """
    rows = [
        (f"p{field}", "metabolite" if each.session == "nmr" else "trait", each.cause, each.effect)
        for each in CLUSTERS
        for field in each.scales
    ]
    rows += [
        (f"p{field}", "trait", MEASURED[next(filter(name.startswith, MEASURED))], np.nan)
        for name, field in IDPS.items()
        if name.endswith("_left")
    ]
    rows += [(key, "disease", each.cause, np.log(each.ratio)) for key, each in HAZARDS.items()]
    links = pd.DataFrame(rows, columns=["name", "kind", "cause", "effect"])
    return links.assign(modality=links["cause"].map(SHOWN_IN))
