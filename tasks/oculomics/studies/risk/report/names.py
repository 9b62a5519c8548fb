"""What the report calls things."""

PREDICTORS = {
    "prs": "PRS",
    "ids": "IDS",
    "idps": "IDPs",
    "igs": "IGSs",
    "covariates": "covariates",
    "biobank_prs": "biobank's PRS",
    "age_sex": "age and sex",
    "thumbnail": "8\N{MULTIPLICATION SIGN}8 thumbnail",
}
OPTIONAL = {
    "fundus": "fundus score",
    "ids_igs": "IGS of the IDS",
    "embeddings": "retinal embeddings",
}
LEARNERS = {"xgboost": "XGBoost", "logistic": "Logistic regression", "lasso": "Lasso"}
POPULATIONS = {"imaged": "People with images", "not_imaged": "People without images"}


def label(features: str) -> str:
    """A combination of predictors, in words."""
    return " + ".join((PREDICTORS | OPTIONAL).get(name, name) for name in features.split("+"))
