"""Who the made-up people are, before any genotype or measurement is drawn."""

import numpy as np
import pandas as pd

from oculomics.simulation.options import FIRST_ID

ANCESTRY_SHARES = {"white": 0.8, "asian": 0.1, "black": 0.1}
FAMILY_EVERY = 25
RELATIONS = ("sibling",) * 6 + ("child",) * 2 + ("half-sibling", "twin")
KINSHIP = {"sibling": 0.25, "child": 0.25, "half-sibling": 0.125, "twin": 0.5}
RARE_SHARE = 0.002


def draw_population(count: int, scanned: int, rng: np.random.Generator) -> pd.DataFrame:
    """One row per person. Someone with a `relation` is that relative of the person before them."""
    index = np.arange(count)
    relation = np.where(
        index % FAMILY_EVERY == 1, np.take(RELATIONS, index // FAMILY_EVERY, mode="wrap"), ""
    )
    kin = index - (relation != "")
    twin = index - (relation == "twin")
    ancestry = rng.choice(list(ANCESTRY_SHARES), count, p=list(ANCESTRY_SHARES.values()))
    people = pd.DataFrame(
        {
            "participant_id": (FIRST_ID + index).astype(str),
            "relation": relation,
            "ancestry": ancestry[kin],
            "is_male": (rng.random(count) < 0.46)[twin],
            "age": rng.integers(40, 70, count)[twin],
            "smoking": rng.choice(3, count, p=[0.55, 0.35, 0.1]),
            "has_illness": rng.random(count) < 0.3,
            "is_scanned": rng.permutation(count) < scanned,
            "scan_visit": (rng.random(count) < 0.15).astype(int),
        }
    )
    # Each kind of trouble strikes different people, and at least one.
    troubles = (
        *("withdrew_after_export", "withdrew_before_export", "sex_mismatch", "aneuploidy"),
        *("genetic_outlier", "low_call_rate", "not_genotyped"),
    )
    each = max(1, round(RARE_SHARE * count))
    none = [""] * (count - each * len(troubles))
    people["trouble"] = rng.permutation([*troubles * each, *none])
    return people
