"""Retinas and glaucoma, from a liability model in which every modality has a share of its own."""

import numpy as np
import pandas as pd

LAYERS_UM = {"rnfl": 29.0, "gcipl": 75.0, "inl": 33.0, "inl_elm": 81.0, "elm_isos": 24.0}
LAYERS_UM |= {"isos_rpe": 39.0, "rpe": 25.0}
"""From the surface down."""
LAYER_SPREAD = {"rnfl": 0.25, "gcipl": 0.18}
"""Standard deviations on the log scale. They are wider than life, to show in a small image."""
OTHER_SPREAD = 0.06
HERITABLE = ("disease", *LAYERS_UM, "cup", "disc")
HERITABILITY = 0.5
MEAN_AGE, AGE_SD = 54.5, 8.66

LIABILITY_SHARES = {
    "genes": 0.15,  # Seen in genotypes alone.
    "covariates": 0.14,
    "thinning": 0.20,  # In OCT volumes and the IDPs, and faintly in photographs.
    "lesion": 0.19,  # In OCT volumes alone.
    "cup": 0.08,  # In photographs and the IDPs.
    "atrophy": 0.04,  # In photographs alone.
    "chance": 0.20,
}


def draw_biology(
    people: pd.DataFrame, genetic: pd.DataFrame, case_share: float, rng: np.random.Generator
) -> pd.DataFrame:
    """Standard normal traits, `liability` and `is_case`, beside the genetic values behind them."""

    def noise() -> np.ndarray:
        return rng.standard_normal(len(people))

    truth = genetic.add_prefix("genetic_")
    for trait in HERITABLE[1:]:
        truth[trait] = np.sqrt(HERITABILITY) * genetic[trait] + np.sqrt(1 - HERITABILITY) * noise()
    truth["lesion"], truth["atrophy"] = noise(), noise()
    truth["ageing"] = (people["age"] - MEAN_AGE) / AGE_SD
    causes = truth.assign(
        genes=genetic["disease"],
        covariates=people["age"] / 9
        + 0.4 * people["is_male"]
        + 0.5 * people["smoking"]
        + 0.7 * people["has_illness"],
        thinning=-(truth["rnfl"] + truth["gcipl"]),
        chance=noise(),
    )[list(LIABILITY_SHARES)]
    liability = ((causes - causes.mean()) / causes.std()) @ np.sqrt(pd.Series(LIABILITY_SHARES))
    truth["liability"] = liability
    truth["is_case"] = liability > liability.quantile(1 - case_share)
    for eye in ("left", "right"):
        truth[f"quality_{eye}"] = rng.normal(66, 9, len(people)).round(1)
    return truth


def thickness_um(layer: str, z: np.ndarray) -> np.ndarray:
    """A layer's mean thickness, for standard normal values."""
    thickness: np.ndarray = LAYERS_UM[layer] * np.exp(LAYER_SPREAD.get(layer, OTHER_SPREAD) * z)
    return thickness


def cup_to_disc(z: np.ndarray) -> np.ndarray:
    """The vertical cup-to-disc ratio, for standard normal values."""
    ratio: np.ndarray = np.clip(0.4 + 0.13 * z, 0.05, 0.9)
    return ratio
