import numpy as np
import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.genetics.loci import merge_loci, with_nearest_genes
from tests.genotypes import variant_table

GENES = pd.DataFrame(
    [(1, "LONG", 1, 100, 900), (2, "INNER", 1, 200, 300), (3, "NEXT", 1, 1000, 1100)],
    columns=["gene_id", "symbol", "chromosome", "start", "end"],
)
SIGNALS = variant_table(6).assign(
    trait=list("abacab"),
    chromosome=[1, 1, 1, 1, 1, 2],
    position=[1_000_000, 1_500_000, 1_900_000, 2_000_001, 2_400_000, 1_500_000],
    neg_log_10_p_value=[9, 30, 8, 10, 20, 8.0],
)


def test_the_strongest_signal_leads_a_locus_and_loci_do_not_chain():
    loci, signals = merge_loci(SIGNALS)
    assert signals["locus"].tolist() == [1, 1, 1, 2, 2, 3]
    assert loci[
        ["locus", "rsid", "trait", "start", "end", "signals", "traits"]
    ].values.tolist() == [
        [1, "rs1", "b", 1_000_000, 1_900_000, 3, 2],
        [2, "rs4", "a", 2_000_001, 2_400_000, 2, 2],
        [3, "rs5", "b", 1_500_000, 1_500_000, 1, 1],
    ]


def test_tied_signals_give_the_same_loci_in_any_order():
    tied = SIGNALS.assign(neg_log_10_p_value=9.0)
    pd.testing.assert_frame_equal(merge_loci(tied)[0], merge_loci(tied[::-1])[0])


def test_no_signals_give_no_loci():
    empty, full = (with_nearest_genes(merge_loci(s)[0], GENES) for s in (SIGNALS[:0], SIGNALS))
    assert empty.empty
    assert empty.dtypes.equals(full.dtypes)


def test_the_nearest_gene_is_measured_from_its_ends():
    places = pd.DataFrame(
        {"chromosome": [1, 1, 1, 1, 1, 2], "position": [1, 250, 900, 940, 960, 5]}
    )
    named = with_nearest_genes(places.set_axis([5, 5, 3, 2, 1, 0]), GENES)
    assert named["symbol"][:5].tolist() == ["LONG", "INNER", "LONG", "LONG", "NEXT"]
    assert named["gene_distance_bp"][:5].tolist() == [99, 0, 0, 40, 40]
    assert named.iloc[5][["gene_id", "symbol", "gene_distance_bp"]].isna().all()


def test_genes_that_cannot_serve_are_refused():
    with pytest.raises(BadInputError, match="No gene is on a chromosome"):
        with_nearest_genes(SIGNALS, GENES.assign(chromosome="chr1"))
    with pytest.raises(BadInputError, match="lack a position"):
        with_nearest_genes(SIGNALS, GENES.assign(end=[900, np.nan, 1100]))
