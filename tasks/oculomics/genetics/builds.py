"""Telling genome builds apart by where their chromosomes end."""

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError

LENGTHS = {
    "NCBI36": (
        *(247249719, 242951149, 199501827, 191273063, 180857866, 170899992, 158821424, 146274826),
        *(140273252, 135374737, 134452384, 132349534, 114142980, 106368585, 100338915, 88827254),
        *(78774742, 76117153, 63811651, 62435964, 46944323, 49691432),
    ),
    "GRCh37": (
        *(249250621, 243199373, 198022430, 191154276, 180915260, 171115067, 159138663, 146364022),
        *(141213431, 135534747, 135006516, 133851895, 115169878, 107349540, 102531392, 90354753),
        *(81195210, 78077248, 59128983, 63025520, 48129895, 51304566),
    ),
    "GRCh38": (
        *(248956422, 242193529, 198295559, 190214555, 181538259, 170805979, 159345973, 145138636),
        *(138394717, 133797422, 135086622, 133275309, 114364328, 107043718, 101991189, 90338345),
        *(83257441, 80373285, 58617616, 64444167, 46709983, 50818468),
    ),
}
"""Of chromosomes 1 to 22, in base pairs."""


def require_one_build(
    genes: pd.DataFrame, variants: pd.DataFrame, build: str | None = None
) -> None:
    """Refuse genes that overrun the chromosomes of every build that the variants could be on.

    The more chromosomes each table has, the more this can tell. `build` is the variants' own.
    """
    of_genes, of_variants = _fitting(genes, "end"), _fitting(variants, "position")
    if build and build not in LENGTHS:
        raise BadInputError(f"Write the genome build as {' or '.join(LENGTHS)}, not {build}.")
    if build and build not in of_variants:
        raise BadInputError(
            f"The genotypes are said to be on {build}, but have variants beyond the end of a "
            "chromosome of that genome build. Correct the build."
        )
    if (possible := [build] if build else of_variants) and not {*possible} & {*of_genes}:
        raise BadInputError(
            f"The genome builds differ: the variants are on {' or '.join(possible)}, and some "
            "genes lie beyond the end of a chromosome there. The genes fit "
            f"{' or '.join(of_genes) or 'no build that we know'}. Use gene locations on the "
            "variants' build."
        )


def _fitting(table: pd.DataFrame, column: str) -> list[str]:
    last = table.groupby("chromosome")[column].max().reindex(range(1, 23), fill_value=0)
    return [build for build, ends in LENGTHS.items() if np.all(last.to_numpy() <= ends)]
