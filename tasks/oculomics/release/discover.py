"""Inspect a data folder, and describe the release in it. Nothing is written there."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from oculomics.documents import to_name
from oculomics.errors import BadInputError
from oculomics.release import generic
from oculomics.release.manifest import Fileset, Release
from oculomics.release.tabular import SUFFIXES, find_header
from oculomics.release.ukb import fields
from oculomics.release.ukb.reader import IMAGE_NAME

Format = Literal["bed", "pgen", "bgen", "vcf"]
FORMATS: dict[Format, tuple[str, ...]] = {
    "pgen": (".pgen",),
    "bed": (".bed",),
    "bgen": (".bgen",),
    "vcf": (".vcf", ".vcf.gz"),
}
"""In order of preference: the first format found is the one used."""
WITHDRAWALS = re.compile(
    r"w\d+_\d{4}-?\d\d-?\d\d\.(csv|txt)|withdrawals?\.(csv|txt)", re.IGNORECASE
)
KINSHIP = re.compile(r"ukb\d*_rel.*\.dat|kinship\.(csv|tsv|txt)", re.IGNORECASE)
SIMULATION = "truth/simulation.json"


def discover(
    folder: Path, chromosomes_in: Callable[[Fileset], list[int]], digest: Callable[[Path], str]
) -> Release:
    """Recognise the release's shape by its id column, and list its files."""
    if not folder.is_dir():
        raise BadInputError(f"{folder} is not a folder.")
    files = sorted(
        Path(parent, name).relative_to(folder)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if not name.startswith((".", "~$"))
    )
    tables = [
        path
        for path in files
        if path.name.lower().endswith(SUFFIXES) and not WITHDRAWALS.fullmatch(path.name)
    ]
    simulation = folder / SIMULATION
    shape: Literal["ukb", "generic"] = "generic"
    used = _named(tables, "participants")
    if not used:
        shape = "ukb"
        used = [path for path in tables if _is_ukb_table(folder / path)]
    if not used:
        raise BadInputError(
            f"{folder} has no table of participants. Add participants.csv with a {generic.ID} "
            "column, or a UK Biobank export with an eid column (CSV, TSV or Parquet)."
        )
    images = _named(tables, "images") if shape == "generic" else []
    kinship = [path for path in files if KINSHIP.fullmatch(path.name)]
    if len(kinship) > 1:
        raise BadInputError(f"{folder} has several kinship files. Keep only the newest there.")
    cohort = "ukb" if shape == "ukb" else "cohort"
    if simulation.exists():
        cohort = f"simulated-{json.loads(simulation.read_bytes())['seed']}"
    return Release(
        # The digest keeps one delivery from replacing another that had the same folder name.
        release_id=f"{to_name(folder.name)}-{digest(folder / used[0])[:8]}",
        cohort=cohort,
        shape=shape,
        simulated=simulation.exists(),
        folder=folder,
        tables=[path.as_posix() for path in used],
        image_table=images[0].as_posix() if images else None,
        image_folders=sorted(
            {
                path.parts[0] if path.parent.name else "."
                for path in files
                if shape == "ukb" and IMAGE_NAME.fullmatch(path.name)
            }
        ),
        genotypes=_genotypes(files, chromosomes_in),
        kinship=kinship[0].as_posix() if kinship else None,
        withdrawals=[path.as_posix() for path in files if WITHDRAWALS.fullmatch(path.name)],
    )


def _named(tables: list[Path], stem: str) -> list[Path]:
    found = [p for p in tables if not p.parent.name and p.name.lower().split(".")[0] == stem]
    if len(found) > 1:
        raise BadInputError(f"Both {found[0]} and {found[1]} could be the {stem}. Keep one.")
    return found


def _is_ukb_table(path: Path) -> bool:
    try:
        header = find_header(path, fields.ID_COLUMN.fullmatch)
    except BadInputError:
        if path.suffix.lower() == ".txt":  # More likely a stray note than an export.
            return False
        raise
    return header is not None and any(map(fields.slot_of, header.names))


def _genotypes(files: list[Path], chromosomes_in: Callable[[Fileset], list[int]]) -> list[Fileset]:
    for name, suffixes in FORMATS.items():
        filesets = []
        for path in (path for path in files if path.name.endswith(suffixes)):
            fileset = Fileset(
                format=name,
                file=path.as_posix(),
                chromosomes=[],
                sample=_sample_for(path, files) if name == "bgen" else None,
            )
            # Opening an imputed file only to learn its chromosome would take hours.
            if named := re.match(r"ukb.*_(?:c|chr)(\d+|X|Y|XY|MT)_", path.name):
                found = [c for c in range(1, 23) if named[1].lstrip("0") == str(c)]
            else:
                found = chromosomes_in(fileset)
            if found:
                filesets.append(fileset.model_copy(update={"chromosomes": found}))
        if filesets:
            return sorted(filesets, key=lambda fileset: fileset.chromosomes)
    return []


def _sample_for(bgen: Path, files: list[Path]) -> str | None:
    beside = [path for path in files if path.suffix == ".sample" and path.parent == bgen.parent]
    own = [path for path in beside if path.stem == bgen.stem] or beside
    return own[0].as_posix() if len(own) == 1 else None
