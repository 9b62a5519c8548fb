"""Importing a chromosome with variant QC, and the pruned panel that kinship and ancestry use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from oculomics.cohort.ids import among, match_samples, read_sample_ids
from oculomics.errors import BadInputError
from oculomics.genetics.genotypes import Genotypes, write_ids, write_pgen
from oculomics.genetics.matching import with_both_alleles
from oculomics.genetics.options import VariantQc
from oculomics.genetics.plink2 import Source, plink2, scratch
from oculomics.genetics.variants import read_plink_table, read_variants, variant_ids, write_variants

PANEL_VARIANTS = 100_000


@dataclass(frozen=True)
class Imported:
    """What QC found on one chromosome."""

    calls: pd.DataFrame
    """`participant_id`, and how many of the kept `variants` are `missing` for them."""
    independent: list[int]
    """Indices of the variants that survive LD pruning."""


def import_chromosome(
    source: Source, chromosome: int, participant_ids: pd.Series, qc: VariantQc, out: Path
) -> Imported:
    """Write `out.pgen` with the listed people's biallelic variants that pass QC.

    Everyone else, such as a withdrawn person's negative id, is masked by id. A variant whose
    position and alleles appear twice is dropped.
    """
    with scratch(out.parent) as folder:
        job = _Import.begin(source, chromosome, participant_ids, folder)
        kept, calls = job.finish(
            out,
            filters=[
                *("--min-alleles", 2, "--maf", qc.min_maf),
                *("--geno", 1 - qc.min_call_rate, "dosage", "--hwe", qc.min_hwe_p, "keep-fewhet"),
                *_quality_filter(source.info, job.variants, chromosome, qc, folder / "extract"),
            ],
            checks=["--indep-pairwise", 200, 50, 0.2, "--bad-ld"],
        )
        write_variants(_named_as_in(job.variants, kept), Path(f"{out}.pvar"))
        pruned = (folder / "checks.prune.in").read_text().split()
    return Imported(
        calls, np.flatnonzero(among(kept["rsid"], pd.Series(pruned, dtype="str"))).tolist()
    )


def import_known(
    source: Source,
    chromosome: int,
    participant_ids: pd.Series,
    known: pd.DataFrame,
    qc: VariantQc,
    out: Path,
) -> pd.DataFrame:
    """The same at the positions of some known variants, returning only the `Imported.calls`.

    Only an INFO file filters them. Any other QC would depend on who else is in the file, and means
    nothing for one person.
    """
    known = known[known["chromosome"] == chromosome]
    with scratch(out.parent) as folder:
        job = _Import.begin(source, chromosome, participant_ids, folder)
        theirs = read_variants(job.variants)
        if not theirs["position"][theirs["chromosome"] == chromosome].isin(known["position"]).any():
            raise BadInputError(
                f"{source.path.name} has none of the {len(known):,} variants wanted on chromosome "
                f"{chromosome}. Check that it is on the training genotypes' genome build."
            )
        places = known[["chromosome", "position", "position"]]
        places.to_csv(folder / "at", sep="\t", header=False, index=False)
        filters: list[object] = ["--force-intersect", "--extract-intersect", "bed1", folder / "at"]
        if source.info:
            filters += _quality_filter(source.info, job.variants, chromosome, qc, folder / "info")
        kept, calls = job.finish(out, filters=filters, checks=[])
    write_variants(with_both_alleles(kept, known), Path(f"{out}.pvar"))
    return calls


@dataclass(frozen=True)
class _Import:
    """One chromosome on its way through plink2, in a scratch folder."""

    source: Source
    chromosome: int
    folder: Path
    doing: str

    @classmethod
    def begin(cls, source: Source, chromosome: int, people: pd.Series, folder: Path) -> Self:
        name = source.path.name
        doing = f"importing chromosome {chromosome} of {name}"
        if source.format in ("bgen", "vcf"):
            flags = [*source.flags(), "--chr", chromosome, "--make-pgen"]
            plink2(*flags, out=folder / "raw", doing=doing)
            source = Source("pgen", folder / "raw.pgen", folder / "raw.pvar", folder / "raw.psam")
        samples = read_sample_ids(Path(str(source.sample)))
        is_kept = match_samples(samples, people, name)
        # plink2 refuses repeated ids, and withdrawn people may all have the same placeholder.
        write_ids(
            samples.where(is_kept, "masked:" + samples.index.astype("str")), folder / "all.psam"
        )
        write_ids(samples[is_kept], folder / "keep")
        return cls(replace(source, sample=folder / "all.psam"), chromosome, folder, doing)

    @property
    def variants(self) -> Path:
        return Path(str(self.source.variants))

    def finish(
        self, out: Path, *, filters: Sequence[object], checks: Sequence[object]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Write the `.pgen` and `.psam`, and return the variants and each person's calls."""
        folder = self.folder
        plink2(
            *self.source.flags(),
            *("--chr", self.chromosome, "--keep", folder / "keep", "--nonfounders"),
            *("--max-alleles", 2, "--set-all-var-ids", "@:#:$r:$a"),
            *("--new-id-max-allele-len", 1000, "truncate", "--rm-dup", "exclude-all", *filters),
            *("--make-pgen", "erase-phase", "pvar-cols=maybecm", "psam-cols=", "--sort-vars"),
            out=folder / "kept",
            doing=self.doing,
        )
        plink2(
            *("--pfile", folder / "kept", *checks),
            *("--missing", "sample-only", "scols=nmissdosage,nobs"),
            out=folder / "checks",
            doing=self.doing,
        )
        for suffix in (".pgen", ".psam"):
            (folder / f"kept{suffix}").rename(f"{out}{suffix}")
        calls = read_plink_table(folder / "checks.smiss")
        calls.columns = pd.Index(["participant_id", "missing", "variants"])
        counts = calls.astype({"missing": "int64", "variants": "int64"})
        return read_variants(folder / "kept.pvar"), counts


def _named_as_in(original: Path, kept: pd.DataFrame) -> pd.DataFrame:
    """Restore the file's own names, by which variant lists and some outside scores go."""
    keys = ["chromosome", "position", "other_allele", "effect_allele"]
    names = read_variants(original).drop_duplicates(keys)[[*keys, "rsid"]]
    return kept.drop(columns="rsid").merge(names, how="left", on=keys).fillna({"rsid": "."})


def _quality_filter(
    info_file: Path | None, variants: Path, chromosome: int, qc: VariantQc, path: Path
) -> list[object]:
    """An INFO file's positions and rsids repeat, so variants are matched by their alleles too."""
    if info_file is None:
        return ["--mach-r2-filter", qc.min_imputation_r2, 2]
    try:
        info = pd.read_csv(info_file, sep="\t", header=None, usecols=[2, 3, 4, 7], dtype=str)
        good = info[info[7].astype(float) >= qc.min_imputation_r2]
    except ValueError as error:
        raise BadInputError(
            f"{info_file.name} is not an INFO file of eight tab-separated columns with no "
            "header. Restore it, or remove `info` from release.yaml.",
            details=str(error),
        ) from None
    with variants.open("rb") as lines:
        if (count := sum(not line.startswith(b"#") for line in lines)) > len(info):
            raise BadInputError(
                f"{info_file.name} covers {len(info):,} of {count:,} variants. Restore it, or "
                "remove `info` from release.yaml."
            )
    ids = (f"{chromosome}:" + good[2] + ":" + good[a] + ":" + good[b] for a, b in ((3, 4), (4, 3)))
    pd.concat(ids).to_csv(path, header=False, index=False)
    return ["--extract", path]


def call_rates(calls: Sequence[pd.DataFrame]) -> pd.Series:
    """The call rate of each person who is on every chromosome."""
    by_person = pd.concat(calls).groupby("participant_id")
    totals = by_person.sum()[by_person.size() == len(calls)]
    return 1 - totals["missing"] / totals["variants"]


def write_panel(
    chromosomes: Sequence[tuple[Path, list[int]]], participant_ids: pd.Series, out: Path
) -> None:
    """Gather each chromosome's independent variants, evenly thinned, into one fileset."""
    stride = -(-sum(len(indices) for _, indices in chromosomes) // PANEL_VARIANTS)
    views = [
        Genotypes.open(prefix, participant_ids)[np.array(indices[::stride], int)]
        for prefix, indices in chromosomes
    ]
    named = [replace(v, variants=v.variants.assign(rsid=variant_ids(v.variants))) for v in views]
    write_pgen(named, out, hard_calls=True)
