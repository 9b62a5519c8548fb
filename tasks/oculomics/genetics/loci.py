"""The signals of all traits, merged into loci and named after their nearest genes."""

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.genetics.cojo import VARIANT_COLUMNS
from oculomics.genetics.locus_options import Loci


def merge_loci(
    signals: pd.DataFrame,
    options: Loci = Loci(),  # noqa: B008
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The loci, numbered from 1 along the genome, and the signals with their `locus`.

    The signal with the smallest marginal p-value leads a locus and takes those around it, and so on
    with the rest. Joining neighbours instead would chain hundreds of traits' signals into a few.
    """
    signals = signals.reset_index(drop=True)
    keys = ["neg_log_10_p_value", *VARIANT_COLUMNS, "trait"]
    ranked = signals.sort_values(keys, ascending=[key != keys[0] for key in keys])
    chromosome, position = (signals[name].to_numpy(np.int64) for name in VARIANT_COLUMNS[:2])
    lead = np.full(len(signals), -1)
    for row in ranked.index:
        if lead[row] < 0:
            is_near = np.abs(position - position[row]) <= 1_000 * options.radius_kb
            lead[is_near & (chromosome == chromosome[row]) & (lead < 0)] = row
    leads = signals.loc[np.unique(lead)].sort_values(["chromosome", "position"])
    signals["locus"] = 1 + leads.index.get_indexer(pd.Index(lead))
    extent = signals.groupby("locus").agg(
        start=("position", "min"),
        end=("position", "max"),
        signals=("trait", "size"),
        traits=("trait", "nunique"),
    )
    leads = leads[[*VARIANT_COLUMNS, "trait", "neg_log_10_p_value"]].set_axis(extent.index)
    return leads.join(extent).reset_index(), signals


def with_nearest_genes(places: pd.DataFrame, genes: pd.DataFrame) -> pd.DataFrame:
    """Add `gene_id`, `symbol` and `gene_distance_bp` to loci or signals, by their `position`.

    `genes` has `gene_id`, `symbol`, `chromosome`, `start` and `end`, on the same build, with both
    ends inside the gene. Of equally near genes, the shortest is named.
    """
    genes = genes.assign(length=genes["end"] - genes["start"])
    genes = genes.sort_values(["length", "gene_id"], ignore_index=True)
    if not (genes["length"] >= 0).all():
        raise BadInputError("Some genes end before they start, or lack a position. Mend the file.")
    if len(places) and not places["chromosome"].isin(genes["chromosome"]).any():
        raise BadInputError(
            "No gene is on a chromosome that has a signal. Give the whole genome's gene locations."
        )
    nearest, distance = np.full((2, len(places)), -1)
    position = places["position"].to_numpy(np.int64)
    for chromosome, own in genes.groupby("chromosome"):
        start, end = (own[name].to_numpy(np.int64) for name in ("start", "end"))
        for row in np.flatnonzero(places["chromosome"] == chromosome):
            gaps = np.maximum(start - position[row], position[row] - end).clip(0)
            nearest[row], distance[row] = own.index[gaps.argmin()], gaps.min()
    named = genes[["gene_id", "symbol"]].convert_dtypes().reindex(nearest)
    return places.assign(
        gene_id=named["gene_id"].array,
        symbol=named["symbol"].array,
        gene_distance_bp=pd.arrays.IntegerArray(distance, nearest < 0),
    )
