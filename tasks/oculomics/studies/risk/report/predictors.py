"""The sections on the genetics, the slices, and single IDPs and IGSs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from oculomics.report import charts
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import ABSENT, figure, interval, p_value
from oculomics.studies.risk.polygenic import DISEASE
from oculomics.studies.risk.report.names import POPULATIONS

Tables = Mapping[str, pd.DataFrame]


def genetics(tables: Tables) -> Section:
    """The disease's GWAS and its PRS."""
    qq, chosen = tables["qq"], tables["ldpred"]
    folds = chosen.loc[chosen["trait"] == DISEASE, "p"].sort_values().map("{:.2g}".format)
    shares = ", ".join(f"{p} in {count}" for p, count in folds.value_counts(sort=False).items())
    text = (
        f"{tables['heritability']['variants'].iloc[0]:,} variants were tested, adjusted "
        "for principal components and, where recorded, age, sex and batch. LDpred's share of "
        f"causal variants was {shares} of the ten folds."
    )
    figures = [
        Figure(
            charts.manhattan(tables["manhattan"]),
            "The first fold's GWAS of the disease. The dashed line is p = 5e-8.",
            wide=True,
        ),
        Figure(
            charts.qq(qq),
            f"The same GWAS. Genomic inflation is {qq['inflation'].iloc[0]:.2f}, which true "
            "polygenic signal raises too.",
        ),
    ]
    agreement = _rows(tables, "prs", "correlation_with_biobank_prs")
    if len(agreement) and len(tables["prs_agreement"]):
        figures.append(
            Figure(
                charts.density(
                    tables["prs_agreement"], ("This study's PRS (SD)", "The biobank's PRS (SD)")
                ),
                f"The two scores correlate at {interval(agreement.iloc[0])} "
                "among test people. Cells of under five people are left out.",
            )
        )
    return Section("Polygenic score", text, figures)


def slices(tables: Tables) -> Section | None:
    """Each slice's AUC, where a scan has several."""
    rows = _rows(tables, "slice", "auc")
    if len(rows) < 2:
        return None
    ranked = rows.sort_values("value")
    chart = charts.band(rows.assign(x=rows["name"].astype(int)), ("Slice", "Test AUC"))
    return Section(
        "Single slices",
        f"Alone, a slice reaches a test AUC of {figure(ranked.iloc[0])} to "
        f"{figure(ranked.iloc[-1])}. XGBoost combines them into the IDS.",
        [Figure(chart, "Each slice's AUC and 95% interval, with both eyes averaged.", wide=True)],
    )


def measures(tables: Tables, predictor: str) -> Section | None:
    """Each IDP, or each IGS, on its own."""
    aucs = _rows(tables, predictor, "auc").sort_values("value")
    if aucs.empty:
        return None
    columns = {"Test AUC": (aucs, 0.5)}
    if predictor == "idps":
        title, text = (
            "Single IDPs",
            "Heritability is from LD score regression in the training folds.",
        )
        columns["Heritability"] = _rows(tables, predictor, "heritability", "development"), 0
        columns["Correlation with the IDS"] = _rows(tables, predictor, "correlation_with_ids"), 0
    else:
        tests = _rows(tables, predictor, "chi_squared_p")
        tests = tests[tests["population"] == (population := aucs["population"].iloc[0])]
        title, text = "Single IGSs", f"{POPULATIONS[population]} are used."
        if len(tests):
            text += (
                " The chi-squared test compares disease in the lowest 10%, the middle 80% and the "
                f"highest 10% of each IGS. {(tests['value'] < 0.05).sum()} of {len(tests)} have p "
                f"below 0.05, and {(tests['value'] < 0.05 / len(tests)).sum()} after Bonferroni's "
                "correction."
            )
        strength = -np.log10(tests["value"].clip(lower=1e-300))
        columns["Chi-squared \N{MINUS SIGN}log10 p"] = (
            tests.assign(value=strength, p=tests["value"]),
            -np.log10(0.05),
        )
    columns = {heading: column for heading, column in columns.items() if len(column[0])}
    cells = [
        {r["name"]: p_value(r["p"]) if "p" in r else interval(r) for r in rows.to_dict("records")}
        for rows, _ in columns.values()
    ]
    header = [heading.replace("\N{MINUS SIGN}log10 ", "") for heading in columns]
    rows = [[name, *(column.get(name, ABSENT) for column in cells)] for name in aucs["name"][::-1]]
    return Section(
        title,
        f"Each is scored in the direction that it takes among development people. {text}",
        [Figure(charts.measures(columns), "Estimates and 95% intervals.", wide=True)],
        [Grid("The same figures, as a table", ["Measure", *header], rows, folded=True)],
    )


def _rows(tables: Tables, predictor: str, metric: str, split: str = "test") -> pd.DataFrame:
    """IGSs and the PRS are shown for people without images if there are any, as in the paper."""
    table = tables["predictor_metrics"]
    rows = table[
        (table["predictor"] == predictor) & (table["metric"] == metric) & (table["split"] == split)
    ]
    preferred = rows["population"] == ("not_imaged" if predictor in ("igs", "prs") else "imaged")
    rows = rows[preferred] if preferred.any() else rows
    return rows.assign(label=rows["name"])
