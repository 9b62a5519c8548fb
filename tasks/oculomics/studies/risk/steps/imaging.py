"""One network for each paired fold, and its prediction for every slice."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.imaging.options import Network, Training
from oculomics.runtime.artifacts import AggregateOut, Folder, In, ModelOut, Out, Table
from oculomics.runtime.step import Size, Source, step
from oculomics.studies.intake.steps.scans import DecodedScans

if TYPE_CHECKING:
    import pandas as pd

    from oculomics.imaging.batches import Scans

WEIGHTS = "model.safetensors"


@dataclass
class Pretrained(Source):
    """The weights that training starts from."""

    weights: str

    def file(self) -> Path | None:
        """Their file, if they come from a folder."""
        if self.weights in ("hub", "random"):
            return None
        path = self.run.study_file.parent / Path(self.weights).expanduser() / WEIGHTS
        if not path.is_file():
            raise BadInputError(f"{path} is missing. Correct `imaging.network.weights`.")
        return path

    def fingerprint(self) -> object:
        """A file's content. Weights on the hub are fixed by the architecture's name."""
        file = self.file()
        return file and self.run.workspace.digests.of_files([file])


@step(image="imaging", size=Size.GPU)
def train_network(
    cohort: In[Table],
    scans: In[Table],
    cache: DecodedScans,
    pretrained: Pretrained,
    weights: ModelOut[Folder],
    curve: AggregateOut[Table],
    *,
    model: int,
    network: Network,
    training: Training,
    seed: int,
) -> None:
    """Train one paired fold's network, stopping early on an inner validation fold."""
    import numpy as np
    import pandas as pd
    import torch
    from safetensors.torch import save_file

    from oculomics.cohort.folds import PAIRED, roles
    from oculomics.imaging.network import build_network
    from oculomics.imaging.training import pick_device, train

    table, cached = _scans_of(cohort, scans, cache)
    who = roles(table["fold"].to_numpy(), model, PAIRED)
    fit, tune = ((cached.subset(r), table["is_case"].to_numpy()[r]) for r in (who.fit, who.tune))
    rng = np.random.default_rng([seed, model])
    torch.manual_seed(rng.integers(2**31))
    net = build_network(
        network,
        cache.recipe.shape[3],
        pretrained=network.weights != "random",
        weights_file=pretrained.file(),
    )
    curve.write(pd.DataFrame(train(net, fit, tune, training, rng, pick_device())))
    tensors = {name: tensor.cpu().contiguous() for name, tensor in net.state_dict().items()}
    save_file(tensors, weights.path / WEIGHTS)


@step(image="imaging", size=Size.GPU)
def score_scans(
    cohort: In[Table],
    scans: In[Table],
    weights: dict[str, In[Folder]],
    cache: DecodedScans,
    logits: Out[Table],
    *,
    network: Network,
) -> None:
    """Predict every slice of each network's held-out and test people, averaged over their eyes."""
    import pandas as pd
    from safetensors.torch import load_file

    from oculomics.cohort.folds import PAIRED, TEST, roles
    from oculomics.imaging.network import build_network
    from oculomics.imaging.training import pick_device, predict

    table, cached = _scans_of(cohort, scans, cache)
    fold = table["fold"].to_numpy()
    net = build_network(network, cache.recipe.shape[3], pretrained=False)
    parts = []
    for model, folder in enumerate(weights.values()):
        net.load_state_dict(load_file(folder.path / WEIGHTS))
        # Apart, so that no test image shares a batch with one that later models are fitted on.
        for chosen in (roles(fold, model, PAIRED).held_out, fold == TEST):
            eyes = pd.MultiIndex.from_frame(table.loc[chosen, ["participant_id", "eye"]].fillna(""))
            each = pd.DataFrame(predict(net, cached.subset(chosen), pick_device()), index=eyes)
            # By eye first, so that repeat scans do not make one eye count for more.
            mean = each.groupby(level=[0, 1]).mean().groupby(level=0).mean()
            parts.append(mean.add_prefix("slice_").assign(model=model))
    logits.write(pd.concat(parts).reset_index())


def _scans_of(cohort: Table, scans: Table, cache: DecodedScans) -> "tuple[pd.DataFrame, Scans]":
    from oculomics.imaging.batches import Scans

    table = scans.read().merge(cohort.read()[["participant_id", "fold", "is_case"]])
    return table, Scans(
        cache.open(), table["digest"].to_numpy(), (table["eye"] == "right").to_numpy()
    )
