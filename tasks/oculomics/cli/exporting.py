"""`export`: write what may leave the secure environment."""

from pathlib import Path

from oculomics.errors import BadInputError, SetupError
from oculomics.runtime.workspace import Workspace
from oculomics.studies.export import Export, gather
from oculomics.warehouse import releases
from oculomics.warehouse.database import connect_migrated
from oculomics.warehouse.query import require_results


def export(destination: str, study: str | None, release_id: str | None) -> None:
    """A folder for each study. Nothing is written until everything has been read and screened."""
    if "://" in destination:
        raise BadInputError("export writes to a folder on this machine. Name one.")
    folder = Path(destination)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInputError(f"{folder} exists and is not an empty folder. Name a new one.")
    for name, found in _read(Workspace.from_environment(), study, release_id).items():
        try:
            (folder / name).mkdir(parents=True)
            for file, content in found.files.items():
                (folder / name / file).write_bytes(content)
        except OSError as error:
            raise SetupError(
                f"Cannot write {folder / name}: {error.strerror}. The export is incomplete."
            ) from None
        print(f"Wrote {len(found.files)} files to {folder / name}", *found.omissions, sep="\n")


def _read(workspace: Workspace, study: str | None, release_id: str | None) -> dict[str, Export]:
    require_results(workspace.postgres)
    with (
        connect_migrated(workspace.postgres) as connection,
        releases.snapshot(connection) as cursor,
    ):
        if not (chosen := releases.published(cursor, study, release_id)):
            named = f" {release_id!r}" if release_id is not None else ""
            whose = f" of the study {study!r}" if study is not None else ""
            raise BadInputError(
                f"No release{named}{whose} has been published. `reporting.releases` lists "
                "those that have."
            )
        return {release.study: gather(cursor, workspace, release) for release in chosen}
