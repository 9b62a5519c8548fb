"""What a study may set about its autoencoders. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.limits import Limits, Positive
from oculomics.training.options import AdversarialSchedule

MAX_LAYERS = 7

Layers = Annotated[int, Limits(ge=1, le=MAX_LAYERS)]
Rate = Annotated[float, Limits(gt=0)]
Weight = Annotated[float, Limits(ge=0)]


@dataclass(frozen=True)
class Architecture:
    """An encoder, and a decoder that mirrors it."""

    dimensions: Annotated[int, Limits(ge=2, le=1_000)] = 256
    """Embeddings of each image. The paper also tries 128."""
    layers: Layers = 4
    """Stages, each of which halves the image."""
    width: Positive = 512
    """Channels of the deepest stage. Each earlier one has half as many."""
    attention_groups: Positive = 32
    """A stage whose channels this does not divide takes their greatest common divisor."""
    centre: bool = False
    """Model only how an image differs from the mean training image, and batch-normalise the
    embeddings. The paper does neither, but a short run learns much more."""
    whiten: bool = False
    """After training, make the training images' embeddings uncorrelated, with mean 0 and SD 1.
    Reconstructions stay the same. It is for runs too short for the discriminator to see to that."""


@dataclass(frozen=True)
class FundusArchitecture(Architecture):
    """An encoder, and a decoder that mirrors it."""

    layers: Layers = 5
    """Stages, each of which halves the image."""


@dataclass(frozen=True)
class AutoencoderTraining(AdversarialSchedule):
    """AdamW on the L1, perceptual and adversarial losses. The best epoch's weights are kept."""

    epochs: Positive = 250
    """At most."""
    learning_rate: Rate = 1e-4
    """The autoencoder's, after the warm-up."""
    weight_decay: Weight = 1e-3
    """AdamW's decoupled decay."""
    plateau_epochs: Positive = 400
    """The rates fall tenfold after this many epochs without a better validation loss."""
    patience_epochs: Positive = 400
    """Training stops after this many. By default neither happens, as in the paper."""
    batch_size: Annotated[int, Limits(ge=2)] = 32
    """Images in a batch, over all GPUs."""
    adversarial_weight: Weight = 1e-4
    """Of the loss that draws the embeddings towards a standard normal distribution."""
    label_smoothing: Annotated[float, Limits(ge=0, lt=0.5)] = 0.1
    """The discriminator's target for a true normal draw falls short of 1 by this much."""
    vessel_weight: Rate = 1.0
    """How many times a vessel's pixel counts in the L1 loss. Only photographs have vessels."""
    perceptual_weight: Weight = 0.0
    """Of the squared difference in VGG16's features. At 0, VGG16 is not needed."""
    vgg16: str = "hub"
    """`hub` downloads its weights. Anything else is a folder, relative to the study file, that
    holds the `model.safetensors` of timm's `vgg16.tv_in1k`."""
    flips: bool = True
    """Mirror half of the training images at random."""
    rotation_degrees: Annotated[float, Limits(ge=0, le=180)] = 15.0
    """Largest random rotation."""
    jitter: Annotated[float, Limits(ge=0, lt=1)] = 0.1
    """Brightness, contrast and saturation are each scaled by up to this much either way."""

    def __post_init__(self) -> None:
        if self.vgg16 == "random":
            raise ValueError("vgg16 must be hub or a folder; perceptual_weight: 0 needs neither")


@dataclass(frozen=True)
class FundusTraining(AutoencoderTraining):
    """AdamW on the L1, perceptual and adversarial losses. The best epoch's weights are kept."""

    epochs: Positive = 400
    """At most."""
    learning_rate: Rate = 5e-4
    """The autoencoder's, after the warm-up."""
    discriminator_learning_rate: Rate = 1e-4
    """After the warm-up."""
    weight_decay: Weight = 0.01
    """AdamW's decoupled decay."""
    adversarial_weight: Weight = 1e-3
    """Of the loss that draws the embeddings towards a standard normal distribution."""
    vessel_weight: Rate = 12.29
    """How many times a vessel's pixel counts in the L1 loss."""
    perceptual_weight: Weight = 0.2
    """Of the squared difference in VGG16's features. At 0, VGG16 is not needed."""


@dataclass(frozen=True)
class Search:
    """A Bayesian search around the given settings, for the best SSIM on validation people."""

    trials: Positive = 20
    """The first has the given settings."""
    epochs: Positive = 35
    """Of each trial."""
    factor: Annotated[float, Limits(gt=1)] = 10.0
    """Both learning rates, the weight decay and the adversarial and perceptual weights may be up to
    this many times smaller or larger. Any that is 0 stays so."""
    layers: Annotated[int, Limits(ge=0)] = 1
    """There may be this many more or fewer."""
