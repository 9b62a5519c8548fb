"""`init`: a data folder in, `release.yaml` and `study.yaml` out."""

from pathlib import Path

from oculomics.documents import Document, to_yaml
from oculomics.errors import BadInputError
from oculomics.files import written_aside
from oculomics.genetics.plink2 import autosomes_in
from oculomics.release.discover import discover
from oculomics.release.manifest import Release
from oculomics.runtime.digests import digest_value
from oculomics.storage.local import digest_file
from oculomics.studies.embeddings import propose as embeddings
from oculomics.studies.intake.steps.genotypes import as_source
from oculomics.studies.intake.survey import Survey, survey
from oculomics.studies.risk import propose as risk

STAMP = "# Written by `oculomics init`, which will not overwrite this file once you edit it: "


def initialise(
    folder: Path,
    study_file: Path,
    kind: str,
    *,
    quick: bool,
    outcome: str | None = None,
    cohort: str = "",
) -> tuple[Path, Path]:
    """Write both files, say what was found, and return the study's path and the release's."""
    folder, into = folder.resolve(), study_file.parent
    if into.resolve().is_relative_to(folder):
        raise BadInputError(
            "init never writes into the data folder. Run it from a folder outside that one."
        )
    release = describe_folder(folder)
    release = release.model_copy(update={"cohort": cohort or release.cohort})
    found = survey(release, outcome, needs_outcome=kind == "risk")
    study: Document
    if kind == "risk":
        study = risk.propose(found, quick=quick)
    else:
        study = embeddings.propose(release, found, quick=quick)
    print(f"Cohort:      {release.cohort} (its releases share one split)")
    print(f"Tables:      {', '.join(release.tables)}")
    print(f"Withdrawals: {', '.join(release.withdrawals) or 'no list found'}")
    print(f"Relatives:   {release.kinship or 'no list found'}")
    _print_findings(found)
    return _write(study, study_file), _write(release, into / "release.yaml")


def describe_folder(folder: Path) -> Release:
    """The release in a folder, whose path is absolute."""
    return discover(folder, lambda files: autosomes_in(as_source(files, folder)), digest_file)


def _print_findings(found: Survey) -> None:
    images = [
        f"{scans:,} {modality} scans of {slices} slice{'s' * (slices > 1)}"
        for modality, (scans, slices) in found.offered.items()
    ]
    print(f"Outcome:     {found.outcome.name if found.outcome else 'none'}")
    print(f"Covariates:  {', '.join(found.covariates) or 'none'}")
    print(f"IDPs:        {len(found.idps) or 'none'}")
    print(f"Chromosomes: {' '.join(map(str, found.chromosomes)) or 'none'}")
    print(f"Images:      {'; '.join(images) or 'none'}")
    for note in found.notes:
        print(f"Note: {note}")


def _write(document: Document, path: Path) -> Path:
    """A file that someone has edited is left alone, and the new one goes beside it."""
    while _is_edited(path):
        kept, path = path, path.with_suffix(".new.yaml")
        print(f"{kept} has been edited, so it is kept. The new one is {path}.")
    body = to_yaml(document)
    with written_aside(path) as aside:
        aside.write_text(f"{_stamp(body)}\n{body}", encoding="utf-8")
    return path


def _is_edited(path: Path) -> bool:
    if not path.exists():
        return False
    stamp, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    return stamp != _stamp(body)


def _stamp(body: str) -> str:
    return STAMP + digest_value(body)[:12]
