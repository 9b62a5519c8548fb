"""Training one modality's autoencoder, and seeing what it has learnt."""

import json
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.imaging.autoencoder.options import Architecture, AutoencoderTraining, Search
from oculomics.runtime.artifacts import AggregateOut, Folder, In, ModelOut, Out, Progress, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.steps.pretrained import WEIGHTS, Pretrained
from oculomics.studies.intake.steps.scans import DecodedScans

if TYPE_CHECKING:
    import pandas as pd

    from oculomics.imaging.autoencoder.fitting import Lesson

TRIALS = {"trial": "int64", "ssim": "float64", "is_best": "bool", "settings": "str"}
SHOWN = 8


@step(image="imaging")
def fetch_vgg16(pretrained: Pretrained, vgg16: ModelOut[Folder]) -> None:
    """Fetch the weights behind the perceptual loss once, and keep the part that it uses."""
    from oculomics.imaging.autoencoder.perceptual import vgg16_weights
    from oculomics.training.checkpoints import save_weights

    save_weights(vgg16_weights(pretrained.file()), vgg16.path / WEIGHTS)


@step(image="imaging", size=Size.GPU)
def search_autoencoder(
    scans: In[Table],
    dealt: In[Table],
    vgg16: In[Folder] | None,
    cache: DecodedScans,
    progress: Progress,
    trials: AggregateOut[Table],
    *,
    architecture: Architecture,
    training: AutoencoderTraining,
    options: Search,
    seed: int,
) -> None:
    """Search for the settings with the best SSIM on validation people. A retry resumes."""
    import pandas as pd

    from oculomics.imaging.autoencoder.search import search
    from oculomics.training.devices import pick_device

    lesson = _lesson(scans, dealt, vgg16, cache, architecture, training, seed)
    found = pd.DataFrame(search(lesson, options, pick_device(), progress.path))
    table = pd.DataFrame({"trial": found.index, "ssim": found[1]})
    table["is_best"] = table.index == table["ssim"].idxmax()
    trials.write(table.assign(settings=found[0].map(json.dumps)).astype(TRIALS))


@step(image="imaging", size=Size.GPU)
def train_autoencoder(
    scans: In[Table],
    dealt: In[Table],
    vgg16: In[Folder] | None,
    searched: In[Table] | None,
    cache: DecodedScans,
    progress: Progress,
    weights: ModelOut[Folder],
    curve: AggregateOut[Table],
    trials: AggregateOut[Table],
    *,
    name: str,
    architecture: Architecture,
    training: AutoencoderTraining,
    seed: int,
) -> None:
    """Train on both eyes of nine folds, and keep the epoch best on the tenth. A retry resumes."""
    import pandas as pd

    from oculomics.imaging.autoencoder.fitting import fit_autoencoder
    from oculomics.imaging.autoencoder.search import with_settings
    from oculomics.imaging.autoencoder.stored import save
    from oculomics.training.devices import pick_device

    lesson = _lesson(scans, dealt, vgg16, cache, architecture, training, seed)
    tried = searched.read() if searched else pd.DataFrame(columns=list(TRIALS)).astype(TRIALS)
    for best in tried.loc[tried["is_best"], "settings"]:
        lesson = with_settings(lesson, json.loads(best))
    network, epochs = fit_autoencoder(lesson, pick_device(), progress.path / "checkpoint")
    save(network, name, lesson.options, weights.path)
    curve.write(pd.DataFrame(epochs)[["epoch", "fit_loss", "tune_loss"]])
    trials.write(tried)


@step(image="imaging", size=Size.GPU)
def embed_scans(
    scans: In[Table],
    dealt: In[Table],
    weights: In[Folder],
    cache: DecodedScans,
    embeddings: Out[Table],
) -> None:
    """Encode each person's first left-eye image."""
    from oculomics.imaging.autoencoder.stored import embed

    table = embed(weights.path, cache.open(), _with_splits(scans, dealt))
    if table.empty:
        raise BadInputError("Embeddings come from left eyes, and every image is of a right eye.")
    embeddings.write(table)


@step(image="imaging", size=Size.GPU)
def inspect_autoencoder(
    scans: In[Table],
    dealt: In[Table],
    weights: In[Folder],
    embeddings: In[Table],
    cache: DecodedScans,
    metrics: AggregateOut[Table],
    pictures: Out[Folder],
    *,
    seed: int,
) -> None:
    """Measure held-out reconstructions beside PCA's, and draw what each embedding encodes."""
    import pandas as pd
    import torch

    from oculomics.evaluation.estimate import Estimate
    from oculomics.imaging.autoencoder.explaining import explain
    from oculomics.imaging.autoencoder.fidelity import Reconstruct, measure
    from oculomics.imaging.autoencoder.images import batches
    from oculomics.imaging.autoencoder.pca import fit_components
    from oculomics.imaging.autoencoder.pictures import sheet, strip
    from oculomics.imaging.autoencoder.stored import first_left, load
    from oculomics.imaging.batches import Scans
    from oculomics.training import devices

    table, held, device = _with_splits(scans, dealt), cache.open(), devices.pick_device()
    network, names = load(weights.path)
    devices.place(network, device)
    pca = fit_components(Scans.of(table.query("split == 'fit'"), held), len(names), seed, device)
    models: dict[str, Reconstruct] = {"autoencoder": network, "pca": pca}
    held_out, rows = table.query("split != 'fit'"), []
    for model, reconstruct in models.items():
        for split, own in held_out.groupby("split"):
            each = pd.DataFrame(measure(reconstruct, Scans.of(own, held), device), own.index)
            for metric, values in each.groupby(own["participant_id"]).mean().items():
                estimate = Estimate.normal(values.mean(), values.to_frame().sem().item())
                rows.append((model, split, metric, *estimate, len(values)))
    metrics.write(pd.DataFrame(rows, columns=["model", "split", "metric", *Estimate._fields, "n"]))

    shuffled = held_out.sample(frac=1, random_state=seed).sort_values("split", kind="stable")
    shown = shuffled.drop_duplicates("participant_id").head(SHOWN)
    images = next(batches(Scans.of(shown, held), device))
    with torch.no_grad():
        made = {"Held-out image": images, "Autoencoder": network(images), "PCA": pca(images)}
    tiles = [[(label, image) for image in each.cpu().numpy()] for label, each in made.items()]
    sheet(tiles).save(pictures.path / "reconstructions.png")

    left = first_left(table)[["participant_id", "eye", "digest"]].merge(embeddings.read())
    explained = explain(network, Scans.of(left, held), left[names].to_numpy(), device)
    for name, found in zip(names, explained, strict=True):
        strip(name, found).save(pictures.path / f"{name}.jpg", quality=85)


def _with_splits(scans: Table, dealt: Table) -> "pd.DataFrame":
    """The dealt people's scans, each with its `split`, in an order that is theirs alone."""
    from oculomics.cohort.folds import FOLDS, TEST

    splits = dict.fromkeys(range(FOLDS), "fit") | {FOLDS - 1: "validation", TEST: "test"}
    people = dealt.read().set_index("participant_id")["fold"].map(splits)
    table = scans.read()[["participant_id", "eye", "visit", "date", "digest"]]
    table = table.assign(split=table["participant_id"].map(people)).dropna(subset="split")
    return table.sort_values(["participant_id", "visit", "eye", "digest"], ignore_index=True)


def _lesson(
    scans: Table,
    dealt: Table,
    vgg16: Folder | None,
    cache: DecodedScans,
    architecture: Architecture,
    training: AutoencoderTraining,
    seed: int,
) -> "Lesson":
    from safetensors.torch import load_file

    from oculomics.imaging.autoencoder.fitting import Lesson
    from oculomics.imaging.batches import Scans

    table = _with_splits(scans, dealt)
    fit, tune = (Scans.of(table[table["split"] == s], cache.open()) for s in ("fit", "validation"))
    if len(fit) <= architecture.dimensions or not len(tune):
        raise BadInputError(
            f"The autoencoder has {len(fit):,} training and {len(tune):,} validation images. "
            "It needs more of the first than `autoencoder.dimensions`, and one of the second. Add "
            "images, or lower that setting."
        )
    features = load_file(vgg16.path / WEIGHTS) if vgg16 else None
    return Lesson(fit, tune, architecture, training, seed, features)
