"""A model version's card, in the order of TRIPOD+AI's items."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from oculomics.cohort.sentences import screened
from oculomics.report.page import NOTICE, Grid, Page, Section
from oculomics.report.text import number, people
from oculomics.studies.risk.disclosure import screen
from oculomics.studies.risk.features import EMBEDDINGS, HEADLINE_LEARNER, fullest
from oculomics.studies.risk.report import networks
from oculomics.studies.risk.report.models import HEADLINE, metric_grid, roughness, subgroups
from oculomics.studies.risk.report.names import POPULATIONS, label
from oculomics.studies.risk.report.summary import SAME_COHORT, findings
from oculomics.studies.risk.results import find_warnings
from oculomics.studies.risk.versions.manifest import Manifest

Tables = Mapping[str, pd.DataFrame]


def compose(manifest: Manifest, exact: Tables, warnings: list[str]) -> Page:
    """From the training run's aggregates. What only its authors know is listed as left to them."""
    tables = screen(exact)
    metrics, settings = tables["model_metrics"], manifest.settings
    populations = [name for name in POPULATIONS if name in set(metrics["population"])]
    cautions = [*map(screened, [*warnings, *find_warnings(exact["model_metrics"])]), SAME_COHORT]
    if settings["outcome"]["needs_review"]:
        cautions.append("No clinician has reviewed the codes that define the outcome.")
    sections = [
        Section(
            "Purpose",
            f"The models give the probability of {settings['outcome']['name']}, at the training "
            "cohort's prevalence. They are for researchers, and have not been evaluated for "
            "decisions about a patient's care.",
        ),
        _participants(manifest, metrics),
        _outcome(settings["outcome"]),
        _predictors(manifest, metrics),
        Section(
            "Missing data and class imbalance",
            "Linear models give a missing number its training mean, and XGBoost learns which way "
            "to send it. A missing or unseen category has every indicator off. A missing genotype "
            "counts as the training mean. Nobody is resampled. A network's loss weighs cases "
            "more, and its output is recalibrated.",
        ),
        Section(
            "Analysis",
            "Each combination of predictors is fitted by XGBoost, logistic regression and the "
            "lasso, once in each of five paired folds, and tuned on inner folds. Whoever was in a "
            "training fold is scored by the models that held that fold out. Anyone else passes "
            "through every fold, and the probabilities are averaged. The manifest beside this "
            "card lists every setting.",
        ),
        *(_performance(tables, population) for population in populations),
        networks.architectures(tables["architecture_metrics"]),
        Section(
            "Left to the study's authors",
            "The platform cannot report the dates and setting of recruitment, treatments "
            "received, the reasons for the sample size, ethical approval, funding, conflicts of "
            "interest, registration, or patient and public involvement.",
        ),
    ]
    found = [line for population in populations for line in findings(tables, population)]
    return Page(f"Model card: {manifest.name}", found, cautions, [s for s in sections if s], NOTICE)


def _participants(manifest: Manifest, metrics: pd.DataFrame) -> Section:
    counts = metrics.groupby(["population", "split"])[["n", "n_cases"]].max().reset_index()
    ancestries = ", ".join(manifest.settings["ancestries"]) or "any"
    rows = [
        [POPULATIONS[r["population"]], r["split"], people(r["n"]), number(r["n_cases"], ",")]
        for r in counts.to_dict("records")
    ]
    return Section(
        "Data and participants",
        f"The release {manifest.release_id} of the cohort {manifest.cohort}; ancestry: "
        f"{ancestries}. A fifth of it is the test set. Relatives, and people who share an image, "
        "are never split.",
        grids=[Grid("Sample size", ["Population", "Split", "People", "Cases"], rows, labels=2)],
    )


def _outcome(outcome: dict[str, Any]) -> Section:
    if outcome["column"]:
        return Section("Outcome", f"A case has 1 in the column {outcome['column']}.")
    lists = "codes", "prefixes", "excluding"
    rows = [
        [each["route"], str(each["field"]), *(", ".join(each[name]) for name in lists)]
        for each in outcome["criteria"]
    ]
    header = ["Route", "Field", *map(str.title, lists)]
    text = "A case meets any criterion, whether before or after the predictors were measured."
    return Section("Outcome", text, grids=[Grid("Criteria", header, rows, labels=5, folded=True)])


def _predictors(manifest: Manifest, metrics: pd.DataFrame) -> Section:
    singles = [label(name) for name in metrics["features"].unique() if "+" not in name]
    given = {k: v for k, v in manifest.definition.items() if v and not k.startswith("outcome")}
    given |= {f"{name} network": arm.network.architecture for name, arm in manifest.arms.items()}
    rows = [[key, json.dumps(value, ensure_ascii=False)] for key, value in given.items()]
    text = f"Alone and combined: {', '.join(singles)}."
    if EMBEDDINGS in manifest.settings:
        text += (
            " The embeddings are of each person's first left-eye image. One autoencoder of each "
            "modality serves all folds. It saw development people's images, and no label."
        )
    return Section(
        "Predictors",
        text,
        grids=[Grid("What a release must supply", ["Setting", "Value"], rows, labels=2)],
    )


def _performance(all_tables: Tables, population: str) -> Section:
    tables = {
        n: t[t["population"] == population] for n, t in all_tables.items() if "population" in t
    }
    metrics = tables["model_metrics"]
    full = fullest(population, metrics["features"].unique().tolist())
    cuts = tables["thresholds"]
    cuts = cuts[(cuts["features"] == full) & (cuts["learner"] == HEADLINE_LEARNER)]
    columns = ["target_specificity", "threshold", "test_sensitivity", "test_specificity"]
    return Section(
        f"Performance and fairness: {POPULATIONS[population].lower()}",
        "Thresholds are set on the development controls' out-of-fold scores. Nothing was done to "
        f"equalise subgroups, whose figures are below. {roughness(metrics)}".strip(),
        grids=[
            metric_grid(metrics, "test", "auc", "Test AUC (95% interval)", folded=False),
            metric_grid(metrics, "test", "brier", "Test Brier score"),
            metric_grid(metrics, "test", "observed_to_expected", "Cases, observed over expected"),
            Grid(
                f"Thresholds of XGBoost on {label(full)}",
                [name.replace("_", " ").capitalize() for name in columns],
                [list(map(number, row)) for row in cuts[columns].to_numpy()],
                labels=0,
            ),
            subgroups(tables["subgroup_metrics"].query(HEADLINE), full),
        ],
    )
