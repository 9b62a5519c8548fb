"""One way to run a GWAS, whether we do the work or REGENIE or plink2 does."""

import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oculomics import threads
from oculomics.errors import BadInputError, RunError
from oculomics.genetics import gwas
from oculomics.genetics.genotypes import Genotypes, write_pgen
from oculomics.genetics.null_models import with_intercept
from oculomics.genetics.options import Gwas
from oculomics.genetics.plink2 import plink2, scratch
from oculomics.genetics.stored import Background
from oculomics.genetics.traits import Traits
from oculomics.programs import REGENIE
from oculomics.release.sumstats import read_sumstats

STATISTICS = ["beta", "se", "n", "frequency", "log10_p"]
"""The order of `gwas.Associations`."""


def fit_first_step(
    chromosomes: Sequence[Genotypes], traits: Traits, options: Gwas, folder: Path
) -> None:
    """Fill a folder with what the two-step model's second step needs."""
    traits = traits.rank_normalised() if options.rank_normalise else traits
    if options.engine == "builtin":
        from oculomics.genetics.background import fit_background

        fit_background(chromosomes, traits, options.block_size, folder)
        return
    with scratch(folder) as working:
        _write_genotypes(chromosomes, working)
        for places, people, kind in traits.kinds():
            _write_tables(places, people, kind, working)
            # REGENIE refuses a variant that does not vary among the people it keeps.
            plink2(
                *("--pfile", working / "g", "--keep", working / "traits", "--mac", 1),
                *("--write-snplist",),
                out=working / "varying",
                doing="listing the variants that vary",
            )
            flags = "--step", 1, "--extract", "varying.snplist", "--lowmem", "--lowmem-prefix", "l"
            _regenie(*flags, kind=kind, options=options, working=working)
            for line in (working / "out_pred.list").read_text().splitlines():
                name, file = line.split(maxsplit=1)
                (working / Path(file).name).rename(folder / f"{name}.loco")


def associate(
    chromosomes: Sequence[Genotypes],
    traits: Traits,
    options: Gwas,
    first_step: Path | None = None,
    workdir: Path | None = None,
) -> Iterator[gwas.Associations]:
    """Test every variant. The two-step model needs the folder that `fit_first_step` filled."""
    if (options.model == "two-step") != bool(first_step):
        raise ValueError("The two-step model takes a first step, and no other model does.")
    traits = traits.rank_normalised() if options.rank_normalise else traits
    if options.engine == "builtin":
        background = Background.load(first_step) if first_step else None
        return gwas.run_gwas(chromosomes, traits, options, background)
    return (_by_program(each, traits, options, first_step, workdir) for each in chromosomes)


def _by_program(
    genotypes: Genotypes,
    traits: Traits,
    options: Gwas,
    first_step: Path | None,
    workdir: Path | None,
) -> gwas.Associations:
    out = np.full((len(STATISTICS), genotypes.n_variants, len(traits.is_binary)), np.nan, "f4")
    with scratch(workdir) as working:
        _write_genotypes([genotypes], working)
        for places, people, kind in traits.kinds():
            scales = _write_tables(places, people, kind, working, options.engine == "plink2")
            if options.engine == "plink2":
                _test_by_plink2(kind, working)
            else:
                _test_by_regenie(places, kind, options, first_step, working)
            for place, scale in zip(places, scales, strict=True):
                files = [
                    *working.glob(f"out.t{place}.glm.*"),
                    *working.glob(f"out_t{place}.regenie"),
                ]
                if not files:
                    raise BadInputError(
                        f"{options.engine} gave no results for trait number {place + 1}. It may "
                        "have too few people or cases, or covariates that are collinear in them.",
                        details=(working / "out.log").read_text(errors="replace"),
                    )
                table = read_sumstats(files[0])
                out[:, table["rsid"].astype(int), place] = _per_alt_allele(table, scale).T
    minor_count = 2 * out[2] * np.minimum(out[3], 1 - out[3])
    out[[0, 1, 4]] = np.where(minor_count > options.min_mac - 0.01, out[[0, 1, 4]], np.nan)
    return gwas.Associations(genotypes.variants, *out)


def _per_alt_allele(table: pd.DataFrame, scale: float) -> np.ndarray:
    is_alt = table["effect_allele"] == "C"
    turned = {
        "beta": scale * table["beta"].where(is_alt, -table["beta"]),
        "se": scale * table["se"],
        "frequency": table["frequency"].where(is_alt, 1 - table["frequency"]),
    }
    return table.assign(**turned)[STATISTICS].to_numpy()


def _write_genotypes(chromosomes: Sequence[Genotypes], working: Path) -> None:
    """The programs see people and variants only by number, so no name can trip them or leak."""
    write_pgen(chromosomes, working / "g")
    variants = pd.concat([each.variants for each in chromosomes], ignore_index=True)
    listed = {"#CHROM": variants["chromosome"], "POS": variants["position"], "ID": variants.index}
    pd.DataFrame(listed | {"REF": "A", "ALT": "C"}).to_csv(
        working / "g.pvar", sep="\t", index=False
    )
    _write_people(np.arange(chromosomes[0].n_people), {"SEX": "NA"}, working / "g.psam", "#FID")


def _write_tables(
    places: np.ndarray, people: np.ndarray, kind: Traits, working: Path, standardise: bool = False
) -> np.ndarray:
    """Return each trait's unit. plink2 takes a small count for a disease, and -9 for a blank."""
    from scipy.linalg import qr

    values, scales = kind.values, np.ones(len(places))
    if standardise and not kind.is_binary[0]:
        scales = np.nanstd(values, axis=0)
        values = (values - np.nanmean(values, axis=0)) / scales
    _write_people(
        people, {f"t{n}": v for n, v in zip(places, values.T, strict=True)}, working / "traits"
    )
    design = with_intercept(kind.covariates)[:, 1:]
    if design.size:
        triangle, order = qr(design, mode="r", pivoting=True)
        sizes = np.abs(np.diag(triangle))
        design = design[:, np.sort(order[: (sizes > 1e-5 * sizes[0]).sum()])]
    _write_people(people, {f"c{n}": c for n, c in enumerate(design.T)}, working / "covariates")
    return scales


def _write_people(
    people: np.ndarray, columns: dict[str, Any], path: Path, first: str = "FID"
) -> None:
    table = pd.DataFrame({first: people + 1, "IID": people + 1} | columns)
    table.to_csv(path, sep="\t", index=False, na_rep="NA", float_format="%.9g")


def _has_covariates(kind: Traits) -> bool:
    return len(with_intercept(kind.covariates).T) > 1


def _test_by_plink2(kind: Traits, working: Path) -> None:
    covariates = ["--covar", working / "covariates"] if _has_covariates(kind) else []
    plink2(
        *("--pfile", working / "g", "--pheno", working / "traits", "--1", *covariates),
        *("--glm", "hide-covar", "omit-ref", "allow-no-covars", "log10", "cols=+a1freq"),
        *("--vif", 1e9, "--max-corr", 1, "--threads", threads.count()),
        out=working / "out",
        doing="testing the variants",
        # It has threads of its own, and runs three times slower if OpenBLAS adds more.
        environment={"OPENBLAS_NUM_THREADS": "1"},
    )


def _test_by_regenie(
    places: np.ndarray, kind: Traits, options: Gwas, first_step: Path | None, working: Path
) -> None:
    flags: list[object] = ["--step", 2, "--minMAC", max(options.min_mac, 0.5)]
    if kind.is_binary[0]:
        flags += [
            "--firth",
            "--approx",
            "--firth-se",
            "--pThresh",
            min(options.firth_below_p, 0.999),
        ]
    if first_step:
        # Its list of predictions cannot hold a path with a space.
        for place in places:
            (working / f"t{place}.loco").symlink_to(first_step.absolute() / f"t{place}.loco")
        (working / "predictions").write_text("".join(f"t{n} t{n}.loco\n" for n in places))
    flags += ["--pred", "predictions"] if first_step else ["--ignore-pred"]
    _regenie(*flags, kind=kind, options=options, working=working)


def _regenie(*flags: object, kind: Traits, options: Gwas, working: Path) -> None:
    command = [
        *(REGENIE.require(), *flags, "--pgen", "g", "--phenoFile", "traits", "--out", "out"),
        *(["--covarFile", "covariates"] if _has_covariates(kind) else []),
        *(["--bt"] if kind.is_binary[0] else ["--qt", "--force-qt"]),
        *("--bsize", options.block_size, "--threads", threads.count()),
    ]
    done = subprocess.run(
        list(map(str, command)), cwd=working, capture_output=True, text=True, errors="replace"
    )
    if done.returncode < 0 or "bad_alloc" in done.stdout + done.stderr:
        raise RunError("REGENIE ran out of memory, or was killed.")
    if done.returncode:
        raise BadInputError("REGENIE refused the input.", details=done.stdout + done.stderr)
