"""Each modality's autoencoder: its settings, and its part of a study's graph."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from oculomics.documents import Document
from oculomics.imaging.autoencoder.options import (
    Architecture,
    AutoencoderTraining,
    FundusArchitecture,
    FundusTraining,
    Search,
)
from oculomics.runtime.plan import Node, Plan, Ref
from oculomics.studies.intake.steps.pretrained import Pretrained
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.retina import autoencoder_steps as steps

QUICK_SIZE_PX = {"oct": 32, "fundus": 48}
QUICK_STAGES = {"oct": (2, 16), "fundus": (1, 8)}
"""Layers and width. In so few steps, deeper networks learn less."""
QUICK_IMAGES = 24_000
"""Images times epochs that a quick study aims for."""


class OctModel(Document):
    """The autoencoder of OCT slices."""

    autoencoder: Architecture = Architecture()
    training: AutoencoderTraining = AutoencoderTraining()
    search: Search | None = None


class FundusModel(Document):
    """The autoencoder of photographs."""

    autoencoder: FundusArchitecture = FundusArchitecture()
    training: FundusTraining = FundusTraining()
    search: Search | None = None


def quick_model(name: Literal["oct", "fundus"], images: int) -> dict[str, Any]:
    """A model's fields, to train on this many images in under a minute with no download."""
    full = OctModel() if name == "oct" else FundusModel()
    epochs = min(max(round(QUICK_IMAGES / max(images, 1)), 2), 40)
    layers, width = QUICK_STAGES[name]
    autoencoder = replace(
        full.autoencoder,
        dimensions=16,
        layers=layers,
        width=width,
        attention_groups=1,
        centre=True,
        whiten=True,
    )
    training = replace(
        full.training,
        epochs=epochs,
        warmup_epochs=1,
        cooldown_epochs=epochs // 2,
        batch_size=16,
        learning_rate=5e-3,
        discriminator_learning_rate=1e-3,
        adversarial_weight=1e-4,
        perceptual_weight=0.0,
        flips=False,
        rotation_degrees=0.0,
        jitter=0.0,
    )
    return {"autoencoder": autoencoder, "training": training, "search": None}


@dataclass(frozen=True)
class Fitted:
    """What the rest of a study reads of one autoencoder."""

    weights: Ref
    curve: Ref
    trials: Ref
    embeddings: Ref


def add_autoencoder(
    plan: Plan,
    name: str,
    model: OctModel | FundusModel,
    *,
    scans: Ref,
    cache: DecodedScans,
    dealt: Ref,
    seed: int,
) -> Fitted:
    """Any search, then training, then the embeddings `{name}_000` onwards."""
    data = {"at": name, "scans": scans, "cache": cache, "dealt": dealt}
    training, vgg16, searched = model.training, None, None
    if training.perceptual_weight:
        source = Pretrained(training.vgg16, "`training.vgg16`")
        vgg16 = plan.add(steps.fetch_vgg16, at=name, pretrained=source)["vgg16"]
    lesson = data | {"vgg16": vgg16, "architecture": model.autoencoder, "seed": seed}
    if options := model.search:
        # With the trials' own length, so that training for longer does not repeat the search.
        short = replace(training, epochs=options.epochs)
        node = plan.add(steps.search_autoencoder, **lesson, training=short, options=options)
        searched = node["trials"]
    node = plan.add(
        steps.train_autoencoder, **lesson, training=training, searched=searched, name=name
    )
    embedded = plan.add(steps.embed_scans, **data, weights=node["weights"])
    return Fitted(node["weights"], node["curve"], node["trials"], embedded["embeddings"])


def add_inspection(
    plan: Plan, name: str, fitted: Fitted, *, scans: Ref, cache: DecodedScans, dealt: Ref, seed: int
) -> Node:
    """A node with the aggregate `metrics`, and `pictures`, which show participants."""
    return plan.add(
        steps.inspect_autoencoder,
        at=name,
        scans=scans,
        dealt=dealt,
        weights=fitted.weights,
        embeddings=fitted.embeddings,
        cache=cache,
        seed=seed,
    )
