"""A trained autoencoder as a folder that describes itself, and the embeddings that it gives."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from safetensors.torch import load_file

from oculomics.errors import BadInputError
from oculomics.imaging.autoencoder.fitting import encode
from oculomics.imaging.autoencoder.images import COLOURS
from oculomics.imaging.autoencoder.network import Autoencoder
from oculomics.imaging.autoencoder.options import Architecture, AutoencoderTraining
from oculomics.imaging.batches import Scans
from oculomics.imaging.cache import ScanCache
from oculomics.training.checkpoints import save_weights
from oculomics.training.devices import pick_device

FORMAT = 1
WEIGHTS, ABOUT = "model.safetensors", "model.json"
KEYS = ["participant_id", "visit", "date"]


def save(network: Autoencoder, name: str, training: AutoencoderTraining, folder: Path) -> None:
    """The training settings are only a record, which leaves out the path to VGG16."""
    save_weights(network.state_dict(), folder / WEIGHTS)
    about = {"format": FORMAT, "name": name, "size_px": network.size_px}
    about |= {"channels": network.channels, "autoencoder": asdict(network.options)}
    about["training"] = {key: value for key, value in asdict(training).items() if key != "vgg16"}
    (folder / ABOUT).write_text(json.dumps(about, indent=1))


def load(folder: Path) -> tuple[Autoencoder, list[str]]:
    """The network, and the names of its embeddings."""
    about = json.loads((folder / ABOUT).read_bytes())
    if about["format"] > FORMAT:
        raise BadInputError("A newer oculomics trained this autoencoder. Upgrade to use it.")
    options = Architecture(**about["autoencoder"])
    network = Autoencoder(options, about["size_px"], about["channels"])
    network.load_state_dict(load_file(folder / WEIGHTS))
    return network.eval(), [f"{about['name']}_{n:03d}" for n in range(options.dimensions)]


def first_left(scans: pd.DataFrame) -> pd.DataFrame:
    """Each person's first image that is not of a right eye, in the order of their ids.

    Within a visit, an eye that is known to be left comes first, then the earliest, then by digest.
    """
    left = scans[~scans["eye"].isin(["right"])]
    ordered = left.assign(is_unknown=~left["eye"].isin(["left"])).sort_values(
        ["participant_id", "visit", "is_unknown", "date", "digest"]
    )
    return ordered.drop_duplicates("participant_id")[scans.columns].reset_index(drop=True)


def embed(folder: Path, cache: ScanCache, scans: pd.DataFrame) -> pd.DataFrame:
    """`participant_id`, `visit`, `date` and the embeddings of each person's first left eye.

    `scans` has those three columns, `eye` and `digest`.
    """
    network, names = load(folder)
    slices, size_px, _, channels = cache.recipe.shape
    if (slices, size_px, min(channels, COLOURS)) != (1, network.size_px, network.channels):
        raise BadInputError(
            "These images differ in size or colour from those that the autoencoder was trained on. "
            "Decode them with its `recipe`."
        )
    chosen = first_left(scans)
    latent = encode(network, Scans.of(chosen, cache), pick_device())
    return chosen[KEYS].join(pd.DataFrame(latent.numpy(), columns=names))
