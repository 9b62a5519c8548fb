"""Who was studied, and how well each autoencoder does its work."""

import pandas as pd

from oculomics.report import charts
from oculomics.report.cohort import characteristic
from oculomics.report.disclosure import Tables
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import interval, number, p_value, people
from oculomics.studies.embeddings.report.names import MODALITIES

METRICS = {"ssim": "SSIM", "psnr": "PSNR (dB)", "l1": "L1"}
MODELS = {"autoencoder": "Autoencoder", "pca": "PCA of the same size"}
MOMENTS = ("mean", "sd", "skewness", "kurtosis")


def participants(tables: Tables) -> Section:
    """The flow, and how the people with an embedding differ from the rest."""
    flow = [[row["stage"], people(row["n"])] for row in tables["cohort_flow"].to_dict("records")]
    flow += [
        [f"{MODALITIES[row['modality']]}, in the whole release: {row['stage']}", people(row["n"])]
        for row in tables["image_flow"].to_dict("records")
    ]
    grids = [Grid("The flow of participants", ["Stage", "People"], flow)]
    for modality, own in tables["imaging_bias"].groupby("modality", sort=False):
        is_first = ~own["variable"].duplicated()
        rows = [
            [*characteristic(row, ("imaged", "not_imaged")), p_value(row["p_value"]) * first]
            for row, first in zip(own.to_dict("records"), is_first, strict=True)
        ]
        caption = f"People with and without {MODALITIES[str(modality)]} embeddings"
        grids.append(Grid(caption, ["Variable", "Level", "With", "Without", "p"], rows, 2, True))
    return Section(
        "Participants",
        "The autoencoders train on nine of the ten development folds, and see no test image. The "
        "associations use each person's first left-eye image. People who were imaged may differ "
        "from the rest, by Kruskal and Wallis's test or by chi-squared.",
        grids=grids,
    )


def title(modality: str) -> str:
    """Of a modality's section."""
    return f"The {MODALITIES[modality].replace('Fundus', 'fundus')} autoencoder"


def autoencoder(tables: Tables, modality: str) -> Section:
    """Its training, its reconstructions and the shape of its embeddings."""
    curve, trials, metrics, checks, pairs = (
        tables[name][tables[name]["modality"] == modality]
        for name in (
            *("learning_curves", "search_trials", "reconstruction_metrics"),
            *("embedding_checks", "embedding_correlations"),
        )
    )
    figures = [Figure(charts.learning(curve.assign(model=0)), "The learning curve.")]
    if pairs["correlation"].notna().any():
        grid = pairs.pivot_table("correlation", "other", "embedding")
        caption = "The correlation of each pair of embeddings."
        figures.append(Figure(charts.heat(grid, "Correlation", 1), caption, wide=True))
    quality = [
        [MODELS[str(model)], str(split), *(_metric(own, name) for name in METRICS)]
        for (split, model), own in metrics.groupby(["split", "model"])
    ]
    searched = [
        [f"{row['trial']}{' (best)' * row['is_best']}", row["settings"], number(row["ssim"])]
        for row in trials.to_dict("records")
    ]
    shapes = [
        [
            row["embedding"],
            *(number(row[name], ".2f") for name in MOMENTS),
            p_value(row["normality_p"]),
            number(row["correlation"], ".2f"),
        ]
        for row in checks.to_dict("records")
    ]
    header = ["Embedding", "Mean", "SD", "Skewness", "Excess kurtosis", "Normality p"]
    return Section(
        title(modality),
        "The prior asks for independent, standard normal embeddings, and the setting `whiten` "
        "forces them apart. The median correlation "
        f"between two of them is {number(pairs['correlation'].abs().median(), '.2f')} in size.",
        figures,
        [
            Grid(
                "Reconstruction (95% interval)", ["Model", "Split", *METRICS.values()], quality, 2
            ),
            Grid("The search", ["Trial", "Settings", "Validation SSIM"], searched, 2, True),
            Grid("Each embedding", [*header, "Largest correlation"], shapes, folded=True),
        ],
    )


def _metric(rows: pd.DataFrame, name: str) -> str:
    return interval(rows[rows["metric"] == name].iloc[0])
