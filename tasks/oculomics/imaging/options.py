"""What a study may set about its images and networks."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from oculomics.limits import Limits, Positive
from oculomics.training.options import Schedule


@dataclass(frozen=True)
class Recipe:
    """How a scan becomes an array. Scans decoded under one recipe are shared between studies."""

    # What is done besides resizing. It names the cache's folder, along with the fields.
    processing: ClassVar[tuple[str, ...]] = ()

    size_px: Annotated[int, Limits(ge=32, le=1024)] = 224
    """Width and height after resizing."""
    colour: bool = False
    """Three channels rather than one. From a Topcon file, this takes the photograph."""
    white_level: Positive | None = None
    """What counts as white in images of over 8 bits. By default, the top of their bit depth."""
    slices: Positive = 1
    """Images in each scan. A scan with any other number is set aside."""
    max_slices: Positive = 128
    """At most this many, evenly spaced, are kept."""

    @property
    def positions(self) -> list[int]:
        """The slices that are kept, counted from 0."""
        kept = min(self.slices, self.max_slices)
        return [(2 * index + 1) * self.slices // (2 * kept) for index in range(kept)]

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """Slices, height, width and channels of a decoded scan."""
        return len(self.positions), self.size_px, self.size_px, 3 if self.colour else 1


@dataclass(frozen=True)
class ColourRecipe(Recipe):
    """How a photograph becomes an array."""

    colour: bool = True
    """Three channels rather than one."""


@dataclass(frozen=True)
class CentralSlice(Recipe):
    """How an OCT volume becomes one grey image."""

    colour: Literal[False] = False
    """A slice is always grey."""
    slices: Positive = 128
    """Images in each scan. A scan with any other number is set aside."""
    max_slices: Annotated[int, Limits(ge=1, le=1)] = 1
    """Only the central one is decoded."""


@dataclass(frozen=True)
class Network:
    """A timm backbone, with a head that is told each slice's position."""

    architecture: str = "convnext_atto.d2_in1k"
    """A timm model name."""
    weights: str = "hub"
    """`hub` downloads pretrained weights, `random` uses none, and anything else is a folder,
    relative to the study file, that holds `model.safetensors`."""
    overrides: dict[str, bool | int | float | str | tuple[int, ...]] = field(default_factory=dict)
    """Further arguments to `timm.create_model`."""
    dropout: Annotated[float, Limits(ge=0, lt=1)] = 0.4
    """Before the final linear layer."""


@dataclass(frozen=True)
class Training(Schedule):
    """AdamW on the focal loss, with a plateau schedule and early stopping."""

    slices_per_scan: Positive = 8
    """Slices drawn from each scan in an epoch."""
    batch_size: Annotated[int, Limits(ge=2)] = 512
    """Images in a batch, over all GPUs. A small cohort gets fewer, to make 16 steps an epoch."""
    case_weight: Annotated[float, Limits(gt=0)] = 3.0
    """A case's loss counts this many times a control's."""
    focal_gamma: Annotated[float, Limits(ge=0)] = 2.0
    """0 gives plain cross-entropy."""
    rotation_degrees: Annotated[float, Limits(ge=0, le=180)] = 20.0
    """Largest random rotation."""
    shift: Annotated[float, Limits(ge=0, le=0.5)] = 0.1
    """Largest random shift, as a share of the image."""
