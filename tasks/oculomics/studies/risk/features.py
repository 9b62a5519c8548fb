"""Which predictors are modelled together, for whom."""

from collections.abc import Collection

BASELINES = ("age_sex", "thumbnail")
EMBEDDINGS = "embeddings"
EXTERNAL = "biobank_prs"
HEADLINE_LEARNER = "xgboost"
IDS_PROXY = "ids_igs"
OPTIONAL = ("fundus", IDS_PROXY)
RISK_SCORES = ("prs", "ids", "fundus", EXTERNAL)
"""Predictors that estimate risk themselves, so that more can never mean less."""

PUBLISHED = "prs+ids+idps+covariates"
"""The paper's full model of imaged people."""
FULL = {"imaged": f"{PUBLISHED}+{EMBEDDINGS}", "not_imaged": "prs+igs+covariates"}
COMBINATIONS = {
    "imaged": (
        *("prs", "ids", "idps", "igs", "covariates", EMBEDDINGS),
        *("prs+ids", "prs+igs", "prs+igs+covariates", PUBLISHED, FULL["imaged"]),
        *(EXTERNAL, *BASELINES),
    ),
    "not_imaged": ("prs", "igs", "covariates", "prs+igs", FULL["not_imaged"], EXTERNAL, "age_sex"),
}
BUILT_IN = frozenset(name for name in COMBINATIONS["imaged"] if "+" not in name)


def narrowed(features: str, available: Collection[str]) -> str:
    """A combination without the predictors that the cohort lacks. It may be empty."""
    return "+".join(name for name in features.split("+") if name in available)


def combinations(population: str, available: Collection[str]) -> list[str]:
    """The paper's combinations and the baselines, as far as the cohort allows.

    Any other predictors are modelled alone, and all together with the full model.
    """
    outside = [name for name in available if name not in BUILT_IN]
    listed = (*COMBINATIONS[population], *outside, "+".join([FULL[population], *outside]))
    each = (narrowed(features, available) for features in listed)
    return [features for features in dict.fromkeys(each) if features]


def fullest(population: str, modelled: Collection[str]) -> str:
    """The headline model among those fitted: the full one, or else a baseline."""
    return narrowed(FULL[population], "+".join(modelled).split("+")) or next(iter(modelled))
