"""Weights from outside, which a study file names."""

from dataclasses import dataclass
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.runtime.step import Source

WEIGHTS = "model.safetensors"


@dataclass
class Pretrained(Source):
    """`hub`, `random` or a folder."""

    weights: str
    setting: str = "the network's `weights`"

    def file(self) -> Path | None:
        """Their file, if they come from a folder."""
        if self.weights in ("hub", "random"):
            return None
        path = self.run.study_file.parent / Path(self.weights).expanduser() / WEIGHTS
        if not path.is_file():
            raise BadInputError(f"{path} is missing. Correct {self.setting}.")
        return path

    def fingerprint(self) -> object:
        """A file's content. Weights on the hub are fixed by the architecture's name."""
        file = self.file()
        return file and self.run.workspace.digests.of_files([file])
