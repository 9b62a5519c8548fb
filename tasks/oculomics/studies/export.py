"""The files of one published release that may leave the secure environment."""

import io
from dataclasses import dataclass

import pandas as pd
from psycopg2.extensions import cursor as Cursor

from oculomics.report.disclosure import apply_rules
from oculomics.report.page import NOTICE, is_screened
from oculomics.runtime.workspace import Workspace
from oculomics.studies.embeddings import disclosure as embeddings
from oculomics.studies.intake.steps.publish import report_path
from oculomics.studies.risk import disclosure as risk
from oculomics.studies.risk.versions.shelf import CARD, Shelf
from oculomics.warehouse.publish import Publication
from oculomics.warehouse.query import write_rows
from oculomics.warehouse.releases import aggregate_views, read_view

ABOUT = "README.txt"


@dataclass(frozen=True)
class Export:
    """Contents by file name, with `ABOUT` last, and a sentence on each thing left out."""

    files: dict[str, bytes]
    omissions: list[str]


def gather(cursor: Cursor, workspace: Workspace, release: Publication) -> Export:
    """Each view that has a disclosure rule, the report and any model card."""
    exact = {n: read_view(cursor, f"reporting.{n}", release) for n in aggregate_views(cursor)}
    exact = {name: table for name, table in exact.items() if len(table)}
    tables = apply_rules(exact, risk.RULES | embeddings.RULES)
    files = {f"{name}.csv": _csv(table, release) for name, table in tables.items() if len(table)}
    omissions = [f"Left out: {n}, which has no disclosure rule." for n in exact if n not in tables]
    pages = {"report.html": report_path(workspace, release.study, release.release_id)}
    if "model_versions" in tables:
        (version,) = tables["model_versions"].query("status == 'published'")["version"]
        pages["model_card.html"] = Shelf(workspace, release.study).versions / version / CARD
    for name, place in pages.items():
        if (page := place.read()) and is_screened(page):
            files[name] = page
        else:
            cause = "predates the disclosure rules" if page else "is not in this workspace"
            omissions.append(
                f"Left out: {name}, which {cause}. The run that made it writes it anew."
            )
    lines = [f"Study {release.study}, release {release.release_id}. Made by oculomics."]
    lines += ["Simulated data: every figure describes made-up people."] * release.is_simulated
    lines += [NOTICE, "In a table, a withheld figure is an empty cell.", *omissions]
    return Export(files | {ABOUT: "\n\n".join(lines).encode() + b"\n"}, omissions)


def _csv(table: pd.DataFrame, release: Publication) -> bytes:
    cells = table.astype(object).where(table.notna(), None).to_numpy()
    rows = ((release.release_id, release.study, *row) for row in cells)
    write_rows(["release_id", "study", *table.columns], rows, out := io.StringIO())
    return out.getvalue().encode()
