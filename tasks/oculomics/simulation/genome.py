"""Genotypes with LD, ancestry and relatives, written as UK Biobank's array calls.

Each block of variants has a pool of founder haplotypes, which every ancestry draws from with its
own frequencies. Relatives copy each other's draws. One block is in memory at a time.
"""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from scipy.special import ndtri

from oculomics.simulation.population import ANCESTRY_SHARES, KINSHIP

FOLDER = "Bulk/Genotype Results/Genotype calls"
BLOCK, FOUNDERS, URN = 20, 96, 2048
NEIGHBOUR_CORRELATION = 0.9
FST = 0.03
MISSING_SHARE, BAD_MISSING_SHARE, BAD_VARIANT_SHARE = 0.002, 0.2, 0.005
CAUSAL_VARIANTS = 40
BED_CODES = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)
"""For 0, 1 and 2 copies of the .bim file's first allele, and for a missing call."""


def write_genotypes(
    root: Path,
    people: pd.DataFrame,
    variants: int,
    chromosomes: int,
    traits: tuple[str, ...],
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Write the files. Return each person's standardised genetic values, and the causal effects."""
    folder = root / FOLDER
    folder.mkdir(parents=True)
    # Genotype files have an order of their own, so that a join by row would be found out.
    order = rng.permutation(np.flatnonzero(people["trouble"] != "not_genotyped"))
    ids = people["participant_id"].to_numpy(str)[order]
    gone = people["trouble"].to_numpy()[order] == "withdrew_before_export"
    ids[gone] = -np.arange(1, gone.sum() + 1)
    sex = np.where(people["is_male"].to_numpy()[order], 1, 2)
    fam = pd.DataFrame(
        {"fid": ids, "iid": ids, "pat": 0, "mat": 0, "sex": sex, "batch": "Batch_b001"}
    )
    causal_count = min(CAUSAL_VARIANTS, variants // 4)
    effects = pd.DataFrame(
        {
            "trait": np.repeat(np.arange(len(traits)), causal_count),
            "variant": rng.integers(variants, size=causal_count * len(traits)),
            "effect": rng.standard_normal(causal_count * len(traits)),
        }
    )
    by_block = effects.to_numpy()
    values = np.zeros((len(traits), len(people)))
    pool = _Pool(people, rng)
    poorly_called = np.flatnonzero(people["trouble"].to_numpy()[order] == "low_call_rate")
    bims = []
    for chromosome, indices in enumerate(np.array_split(np.arange(variants), chromosomes), 1):
        prefix = folder / f"ukb22418_c{chromosome}_b0_v2"
        with prefix.with_suffix(".bed").open("wb") as bed:
            bed.write(b"\x6c\x1b\x01")
            for start in range(indices[0], indices[-1] + 1, BLOCK):
                counts = pool.draw_block(min(BLOCK, indices[-1] + 1 - start))
                inside = (by_block[:, 1] >= start) & (by_block[:, 1] < start + len(counts))
                for trait, variant, effect in by_block[inside]:
                    values[int(trait)] += effect * counts[int(variant) - start]
                _write_calls(bed, counts.take(order, axis=1), poorly_called, rng)
        bims.append(_variants(chromosome, indices, rng))
        bims[-1].to_csv(prefix.with_suffix(".bim"), sep="\t", header=False, index=False)
        fam.to_csv(prefix.with_suffix(".fam"), sep=" ", header=False, index=False)
    _write_relatives(folder / "ukb_rel.dat", people, rng)
    causal = pd.concat(bims, ignore_index=True).drop(columns="cm").iloc[effects["variant"]]
    causal = causal.assign(trait=np.take(traits, effects["trait"]), effect=effects["effect"].array)
    standardised = (values.T - values.mean(axis=1)) / values.std(axis=1)
    return pd.DataFrame(standardised, columns=traits), causal


class _Pool:
    def __init__(self, people: pd.DataFrame, rng: np.random.Generator) -> None:
        self.rng = rng
        self.ancestry = pd.Index(list(ANCESTRY_SHARES)).get_indexer(pd.Index(people["ancestry"]))
        self.relatives = np.flatnonzero(people["relation"] != "")
        sharing = {"sibling": (0.5, 0.5), "child": (1, 0), "half-sibling": (0.5, 0), "twin": (1, 1)}
        self.shared = np.array([sharing[r] for r in people["relation"].iloc[self.relatives]]).T

    def draw_block(self, size: int) -> np.ndarray:
        """`variants x people` counts of the effect allele."""
        rng = self.rng
        latent = rng.standard_normal((size, FOUNDERS))
        for j in range(1, size):
            latent[j] *= np.sqrt(1 - NEIGHBOUR_CORRELATION**2)
            latent[j] += NEIGHBOUR_CORRELATION * latent[j - 1]
        founders = (latent < ndtri(rng.uniform(0.03, 0.5, (size, 1)))).astype(np.uint8)
        shares = rng.dirichlet(np.full(FOUNDERS, (1 / FST - 1) / FOUNDERS), len(ANCESTRY_SHARES))
        urns = np.stack([rng.choice(FOUNDERS, URN, p=share) for share in shares])
        drawn = urns[self.ancestry, rng.integers(URN, size=(2, len(self.ancestry)))]
        copies = rng.random(self.shared.shape) < self.shared
        drawn[:, self.relatives] = np.where(
            copies, drawn[:, self.relatives - 1], drawn[:, self.relatives]
        )
        counts: np.ndarray = founders.take(drawn[0], axis=1) + founders.take(drawn[1], axis=1)
        return counts


def _write_calls(
    bed: BinaryIO, counts: np.ndarray, poorly_called: np.ndarray, rng: np.random.Generator
) -> None:
    variants, people = counts.shape
    counts.flat[rng.integers(counts.size, size=rng.binomial(counts.size, MISSING_SHARE))] = 3
    lost = rng.random((variants, len(poorly_called))) < BAD_MISSING_SHARE
    counts[:, poorly_called] = np.where(lost, 3, counts[:, poorly_called])
    for variant in np.flatnonzero(rng.random(variants) < BAD_VARIANT_SHARE):
        counts[variant, rng.random(people) < BAD_MISSING_SHARE] = 3
    codes = np.pad(BED_CODES.take(counts), ((0, 0), (0, -people % 4)))
    bed.write(
        (codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes()
    )


def _variants(chromosome: int, indices: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    spacing = min(50_000, 200_000_000 // len(indices))
    first = rng.integers(4, size=len(indices))
    return pd.DataFrame(
        {
            "chromosome": chromosome,
            "variant_id": [f"sim{index}" for index in indices],
            "cm": 0,
            "position": np.cumsum(rng.integers(1, 2 * spacing, len(indices))),
            "effect_allele": np.take(list("ACGT"), first),
            "other_allele": np.take(list("GTAC"), first),
        }
    )


def _write_relatives(path: Path, people: pd.DataFrame, rng: np.random.Generator) -> None:
    second = people[people["relation"] != ""]
    kinship: pd.Series = second["relation"].map(KINSHIP) * np.minimum(
        rng.normal(1, 0.05, len(second)), 1
    )
    pairs = {"ID1": people["participant_id"].shift()[second.index], "ID2": second["participant_id"]}
    table = pd.DataFrame(pairs | {"HetHet": 0.04 + kinship / 5, "IBS0": 0.02 - kinship / 25})
    table.assign(Kinship=kinship).to_csv(path, sep=" ", index=False, float_format="%.4f")
