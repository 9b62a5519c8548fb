"""The modalities' embeddings as one predictor."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.step import step

if TYPE_CHECKING:
    import pandas as pd

ID = "participant_id"


@step(image="analysis")
def join_embeddings(
    cohort: In[Table], tables: dict[str, In[Table]], joined: Out[Table], notes: AggregateOut[Record]
) -> None:
    """Set each modality's embeddings side by side, and count the imaged people who lack them."""
    each = {modality: table.read() for modality, table in tables.items()}
    joined.write(side_by_side(each.values()))
    imaged = cohort.read().query("population == 'imaged'")[ID]
    warnings = [
        f"{count:,} imaged people have no usable {modality} image of the left eye, so those "
        "embeddings are blank."
        for modality, table in each.items()
        if (count := (~imaged.isin(table[ID])).sum())
    ]
    notes.write({"warnings": warnings})


def side_by_side(tables: "Iterable[pd.DataFrame]") -> "pd.DataFrame":
    """A row for everyone who has any. When an image was taken is no part of the predictor."""
    import pandas as pd

    values = (table.set_index(ID).drop(columns=["visit", "date"]) for table in tables)
    return pd.concat(values, axis=1, sort=True).reset_index()
