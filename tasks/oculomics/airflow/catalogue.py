"""The study files in the folder that `OCULOMICS_STUDIES` names."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from oculomics.airflow.deployment import STUDIES_VARIABLE
from oculomics.errors import BadInputError
from oculomics.studies.intake.settings import Study
from oculomics.studies.loading import read_study

OUR_DAGS = "oculomics_"


@dataclass
class Catalogue:
    """A faulty file leaves the other studies running."""

    studies: dict[Path, Study] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def require_sound(self) -> None:
        """Raise every fault at once."""
        if self.faults:
            raise BadInputError("\n".join(self.faults))


def read_catalogue() -> Catalogue:
    """Every `study*.yaml`."""
    found, folder = Catalogue(), Path(os.environ[STUDIES_VARIABLE]).absolute()
    for file in sorted(folder.glob("study*.yaml")):
        try:
            found.studies[file] = read_study(file)
        except BadInputError as error:
            found.faults.append(str(error))
    names = [study.name for study in found.studies.values()]
    for file, study in list(found.studies.items()):
        if names.count(study.name) > 1 or study.name.startswith(OUR_DAGS):
            del found.studies[file]
            found.faults.append(f"{file} needs a `name` of its own, not beginning {OUR_DAGS}.")
    if not (names or found.faults):
        found.faults.append(f"{folder} holds no study*.yaml.")
    return found
