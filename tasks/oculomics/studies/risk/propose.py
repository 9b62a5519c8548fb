"""The study file that suits a release."""

from dataclasses import replace

from oculomics.fusion.options import Boosting
from oculomics.genetics.options import Components, Ldpred, LdReference
from oculomics.imaging.options import Network, Recipe, Training
from oculomics.studies.intake.survey import Survey
from oculomics.studies.risk.settings import PUBLISHED_AGGREGATION, Genetics, Imaging, RiskStudy

QUICK_NETWORK = Network(
    architecture="convnext_atto",
    weights="random",
    overrides={
        "depths": (1, 1, 1, 1),
        "dims": (16, 32, 48, 64),
        # From random weights, the default layer scale and normalisation learn too slowly.
        "ls_init_value": 1,
        "norm_layer": "batchnorm2d",
        "conv_mlp": True,
    },
    dropout=0.1,
)
QUICK_FUSION = Boosting(
    max_depth=(1, 3), min_child_weight=(3.0,), learning_rate=0.15, rounds=300, patience_rounds=15,
    inner_folds=1,
)  # fmt: skip
QUICK_IMAGES = 96_000
"""Scans times slices times epochs that a quick study aims for."""


def propose(found: Survey, *, quick: bool) -> RiskStudy:
    """Full-size settings, or ones that take minutes on two cores and download nothing."""
    if not found.outcome:
        raise ValueError("The risk study needs a survey that has an outcome.")
    return RiskStudy(
        study="risk",
        name="risk",
        outcome=found.outcome,
        covariates=found.covariates,
        idps=found.idps,
        idp_quality_above=found.quality_above,
        genetics=_genetics(found.chromosomes, quick) if found.chromosomes else None,
        imaging=_imaging(found, quick) if found.offered else None,
        fusion=QUICK_FUSION if quick else Boosting(),
    )


def _genetics(chromosomes: tuple[int, ...], quick: bool) -> Genetics:
    if not quick:
        return Genetics(chromosomes=chromosomes)
    return Genetics(
        chromosomes=chromosomes,
        components=Components(count=5, people=1_000),
        ld=LdReference(people=5_000),
        ldpred=Ldpred(p=(1.0, 0.1, 0.03, 0.01, 0.001), burn_in=20, sweeps=50),
    )


def _imaging(found: Survey, quick: bool) -> Imaging:
    modality, (scans, slices) = next(iter(found.offered.items()))
    recipe = Recipe(colour=modality != "oct", slices=slices)
    quality_above = found.quality_above if modality == "oct" else None
    if not quick:
        return Imaging(modality=modality, quality_above=quality_above, recipe=recipe)
    per_scan = min(2, slices)
    epochs = min(30, max(4, round(QUICK_IMAGES / (scans * per_scan))))
    return Imaging(
        modality=modality,
        quality_above=quality_above,
        recipe=replace(recipe, size_px=32, max_slices=8),
        network=QUICK_NETWORK,
        training=Training(
            epochs=epochs,
            slices_per_scan=per_scan,
            batch_size=64,
            learning_rate=2e-3 if slices > 1 else 1e-3,
            plateau_epochs=max(2, epochs // 2),
            patience_epochs=epochs,
            rotation_degrees=0,
            shift=0.06,
        ),
        aggregation=replace(PUBLISHED_AGGREGATION, learning_rate=0.05, rounds=200, inner_folds=1),
    )
