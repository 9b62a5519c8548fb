"""The study's results, in the shape of its Postgres views."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.association.multiplicity import correct

ASSOCIATIONS = [
    *("modality", "embedding", "test", "family", "outcome", "title", "status"),
    *("estimate", "standard_error", "unadjusted", "p_value", "p_bonferroni", "q_value", "is_hit"),
    *("hazards_p", "n", "n_cases"),
]


def stack(tables: Sequence[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Each modality's rows. An empty table is left out, as it would change the others' types."""
    kept = [pair for pair in tables if len(pair[1])] or tables
    return pd.concat([table.assign(modality=name) for name, table in kept], ignore_index=True)


def associations(results: pd.DataFrame, labels: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Every test, corrected within its embedding and across the study."""
    table = correct(results, alpha).rename(columns={"feature": "embedding"})
    table = table.assign(
        **{name: table["outcome"].map(labels[name]) for name in ("family", "title")}
    )
    return table.reindex(columns=ASSOCIATIONS).astype({"n": "Int64", "n_cases": "Int64"})


def loadings(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """With each metabolite's title."""
    titles = table["variable"].map(labels["title"]).where(table["side"] == "metabolite")
    return table.assign(title=titles.astype("str").fillna(table["variable"]))


def as_arrays(members: pd.DataFrame, modality: str) -> pd.DataFrame:
    """A row for each person, whose `vector` is written as Postgres reads an array."""
    values = members.filter(regex=f"^{modality}_").to_numpy("float32")
    texts = pa.array(values.ravel()).cast(pa.large_string())
    rows = pa.FixedSizeListArray.from_arrays(texts, values.shape[1])
    joined = pc.binary_join(rows.cast(pa.large_list(texts.type)), pa.scalar(",", texts.type))
    vector = "{" + pd.Series(joined, members.index, "str") + "}"
    return members[["participant_id", "visit", "split"]].assign(vector=vector)


def warnings(tests: pd.DataFrame, alpha: float) -> list[str]:
    """What the tests themselves give reason to be wary of."""
    found = []
    if (tests["status"] == "not_converged").any():
        found.append("Some Cox models did not converge. They are flagged, and have no estimate.")
    checked = tests["hazards_p"][tests["is_hit"].astype(bool)].dropna()
    if (checked * len(checked) < alpha).any():
        found.append(
            "Some hits' hazard ratios change with time since the scan, so those are averages."
        )
    return found
