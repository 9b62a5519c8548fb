"""Inspect a data folder, and describe the release in it. Nothing is written there."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from oculomics.documents import to_name
from oculomics.errors import BadInputError
from oculomics.release import automorph, generic
from oculomics.release.manifest import Fileset, Release
from oculomics.release.tabular import SUFFIXES, Header, find_header
from oculomics.release.ukb import fields
from oculomics.release.ukb.bulk import IMAGE_NAME
from oculomics.release.ukb.dictionary import FILE_NAME as DICTIONARY_NAME
from oculomics.release.ukb.dictionary import Dictionary

Shape = Literal["ukb", "generic"]
Format = Literal["bed", "pgen", "bgen", "vcf"]
FORMATS: dict[Format, tuple[str, ...]] = {
    "pgen": (".pgen",),
    "bed": (".bed",),
    "bgen": (".bgen",),
    "vcf": (".vcf", ".vcf.gz"),
}
"""In order of preference: the first format found is the one used."""
WITHDRAWALS = re.compile(r"(w\d+_\d|withdraw).*\.(csv|tsv|txt|xlsx|parquet)", re.IGNORECASE)
PARTICIPANT_FILE = re.compile(r"\d{7}_\d+_")
INFO = re.compile(r"\.mfi\.txt$|^ukb_mfi_.*\.txt$")
SAMPLES = re.compile(r"\.sample$")
COMPANIONS = {
    "pgen": {"variants": re.compile(r"\.pvar(\.zst)?$"), "sample": re.compile(r"\.psam$")},
    "bed": {"variants": re.compile(r"\.bim$"), "sample": re.compile(r"\.fam$")},
    "bgen": {"sample": SAMPLES, "info": INFO},
    "vcf": {},
}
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
    results = automorph.find_folder(files)
    files = [path for path in files if not automorph.OUTPUT.search(path.as_posix())]
    dictionary = [path for path in files if DICTIONARY_NAME.fullmatch(path.name)]
    tables = [
        path
        for path in files
        if path.name.lower().endswith(SUFFIXES)
        and not PARTICIPANT_FILE.match(path.name)
        and not (path in dictionary or WITHDRAWALS.fullmatch(path.name) or INFO.search(path.name))
    ]
    simulation = folder / SIMULATION
    shape, used = _tables(folder, tables, dictionary)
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
        censoring_date=fields.CENSORING_DATE if shape == "ukb" else None,
        folder=str(folder),
        tables=[path.as_posix() for path in used],
        dictionary=[path.as_posix() for path in dictionary if shape == "ukb"],
        image_table=images[0].as_posix() if images else None,
        image_folders=sorted(
            {
                path.parts[0] if path.parent.name else "."
                for path in files
                if shape == "ukb" and IMAGE_NAME.fullmatch(path.name)
            }
        ),
        automorph=results,
        genotypes=_genotypes(files, chromosomes_in),
        kinship=kinship[0].as_posix() if kinship else None,
        withdrawals=[path.as_posix() for path in files if WITHDRAWALS.fullmatch(path.name)],
    )


def _named(tables: list[Path], stem: str) -> list[Path]:
    found = [p for p in tables if not p.parent.name and p.name.lower().split(".")[0] == stem]
    if len(found) > 1:
        raise BadInputError(f"Both {found[0]} and {found[1]} could be the {stem}. Keep one.")
    return found


def _tables(folder: Path, tables: list[Path], dictionary: list[Path]) -> tuple[Shape, list[Path]]:
    """`Participant ID` heads both shapes, so UK Biobank's is told by `eid` or by `| Instance`."""

    def headers(paths: list[Path]) -> dict[Path, Header]:
        return {
            p: found
            for p in paths
            if (found := find_header(folder / p, fields.ID_COLUMN.fullmatch))
        }

    def is_ukb(header: Header) -> bool:
        return header.id_column != generic.ID or any("_|_" in name for name in header.names)

    named = _named(tables, "participants")
    if named and not any(map(is_ukb, headers(named).values())):
        return "generic", named
    known = Dictionary(folder / path for path in dictionary)
    keyed = {
        p: h for p, h in headers(tables).items() if not p.is_relative_to(Path(SIMULATION).parent)
    }
    exports = [path for path, header in keyed.items() if any(map(known.slot_of, header.names))]
    if not any(is_ukb(keyed[path]) for path in exports):
        raise BadInputError(
            f"{folder} has no table of participants. Add participants.csv with a {generic.ID} "
            "column, or a UK Biobank export with an eid column, as UTF-8 text, Parquet or xlsx."
        )
    return "ukb", [*exports, *(path for path in keyed if path not in exports)]


def _genotypes(files: list[Path], chromosomes_in: Callable[[Fileset], list[int]]) -> list[Fileset]:
    # A project may hold sequence data beside its array calls and their imputation.
    preferred = [
        path for path in files if re.fullmatch(r"ukb(22418|22828)_.*\.(bed|bgen)", path.name)
    ]
    for name, suffixes in FORMATS.items():
        mains = [path for path in preferred or files if path.name.endswith(suffixes)]
        filesets = []
        for path in mains:
            companions = {
                role: _companion(path, files, pattern) for role, pattern in COMPANIONS[name].items()
            }
            fileset = Fileset(format=name, file=path.as_posix(), chromosomes=[])
            fileset = fileset.model_copy(update=companions)
            if name == "bed" and not (fileset.variants or fileset.sample):
                continue  # A list of regions, which has the same suffix.
            # Opening an imputed file only to learn its chromosome would take hours.
            if path.name.startswith("ukb") and (named := _chromosome(path)):
                found = [c for c in range(1, 23) if named == str(c)]
            else:
                found = chromosomes_in(fileset)
            if found:
                filesets.append(fileset.model_copy(update={"chromosomes": found}))
        if filesets:
            return sorted(filesets, key=lambda fileset: fileset.chromosomes)
    return []


def _chromosome(path: Path) -> str | None:
    found = re.search(r"(?:^|[_.])(?:c|chr)0?(\d+|X|Y|XY|MT)[_.]", path.name)
    return found[1] if found else None


def _companion(main: Path, files: list[Path], pattern: re.Pattern[str]) -> str | None:
    """Beside the main file: the one of the same name, or of the same chromosome, or a shared one.

    The sex chromosomes' lists of samples are shorter, and so are never shared.
    """
    beside = [path for path in files if path.parent == main.parent and pattern.search(path.name)]
    for found in (
        [path for path in beside if pattern.sub("", path.name) == main.stem],
        [path for path in beside if _chromosome(path) == _chromosome(main)],
        [path for path in beside if pattern is SAMPLES and (_chromosome(path) or "0").isdigit()],
    ):
        if len(found) == 1:
            return found[0].as_posix()
    return None
