"""The report as a whole: what was found, what to be wary of, and the sections."""

from collections.abc import Mapping

import pandas as pd

from oculomics.report.cohort import participants
from oculomics.report.page import NOTICE, Page
from oculomics.report.text import figure, interval, p_value
from oculomics.studies.risk.disclosure import screen
from oculomics.studies.risk.features import BASELINES, EXTERNAL, fullest
from oculomics.studies.risk.report import changes, networks, predictors, versions
from oculomics.studies.risk.report.models import HEADLINE, TOO_FEW, models
from oculomics.studies.risk.report.names import POPULATIONS, PREDICTORS, label

SAME_COHORT = (
    "The test set comes from the same cohort, so other populations and devices may do worse. "
    "Cross-validated figures are not nested, and can flatter."
)


def compose(exact: Mapping[str, pd.DataFrame], outcome: str, modality: str | None) -> Page:
    """Arms that the cohort lacks are left out, and named."""
    tables = screen(exact)
    metrics = tables["model_metrics"]
    populations = [name for name in POPULATIONS if name in set(metrics["population"])]
    warnings = tables["warnings"]["message"].tolist()
    if absent := [
        words for name, words in PREDICTORS.items() if name not in set(metrics["features"])
    ]:
        warnings.append(
            f"Absent, as the cohort or the study lacks their data: {', '.join(absent)}."
        )
    if "ldpred" in tables and (lost := (~tables["ldpred"]["is_usable"]).sum()):
        warnings.append(f"LDpred diverged at every p for {lost} fold scores, which are set to 0.")
    warnings.append(SAME_COHORT)
    found = [line for population in populations for line in findings(tables, population)]
    if modality:
        found.append(f"The IDS comes from {'OCT' if modality == 'oct' else modality} images.")
    found.append(versions.finding(tables["model_versions"]))
    found += changes.findings(tables["cohort_changes"])
    sections = [
        participants(tables),
        *(models(tables, population) for population in populations),
        changes.since_previous(tables),
        versions.gate(tables),
        predictors.genetics(tables) if "manhattan" in tables else None,
        predictors.slices(tables),
        networks.architectures(tables["architecture_metrics"]),
        networks.learning(tables),
        predictors.measures(tables, "idps"),
        predictors.measures(tables, "igs"),
    ]
    return Page(f"Risk of {outcome}", found, warnings, [s for s in sections if s], NOTICE)


def findings(tables: Mapping[str, pd.DataFrame], population: str) -> list[str]:
    """The headline model against the best single predictor and the baselines."""
    own = f"{HEADLINE} and population == '{population}'"
    aucs = tables["model_metrics"].query(f"{own} and metric == 'auc'").set_index("features")
    full = fullest(population, aucs.index.tolist())
    aucs = aucs.dropna(subset="value")
    if full not in aucs.index:
        return [f"{POPULATIONS[population]}: the test set {TOO_FEW}"]
    headline = interval(aucs.T[full])
    text = f"{POPULATIONS[population]}: XGBoost on {label(full)} has a test AUC of {headline}."
    singles = aucs[
        [f != full and "+" not in f and f not in (*BASELINES, EXTERNAL) for f in aucs.index]
    ]
    if len(singles):
        best = str(singles["value"].idxmax())
        gains = tables["model_comparisons"].query(own).set_index(["features", "versus"])
        text += (
            f" The best single predictor, {label(best)}, has {figure(aucs.T[best])} "
            f"(DeLong p {p_value(gains['p_value'].get((full, best)))})."
        )
    if baselines := [f"{label(b)} {figure(aucs.T[b])}" for b in BASELINES if b in aucs.index]:
        text += f" Baselines: {', '.join(baselines)}."
    return [text]
