"""The encoder, the decoder and the discriminator. Images are floats from 0 to 1."""

import math

import torch
from torch import nn

from oculomics.imaging.autoencoder.options import Architecture

SLOPE = 0.2
DARKEST, EPSILON = 1 / 255, 1e-5
DISCRIMINATOR_WIDTH = 256


class MultiScaleBlock(nn.Module):
    """The multi-scale residual block of Li et al. (2018): two rounds of 3x3 beside 5x5."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rounds = nn.ModuleList(
            nn.ModuleList(nn.Conv2d(each, each, side, padding=side // 2) for side in (3, 5))
            for each in (width, 2 * width)
        )
        self.fuse = nn.Conv2d(4 * width, width, 1)

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        """Of the same shape."""
        features = given
        for pair in self.rounds:
            features = torch.cat([conv(features) for conv in pair.children()], dim=1).relu()
        fused: torch.Tensor = self.fuse(features)
        return given + fused


class MultiScaleAttention(nn.Module):
    """Efficient multi-scale attention (Ouyang et al. 2023). Groups of channels share weights."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.channels = width // math.gcd(width, groups)
        self.along = nn.Conv2d(self.channels, self.channels, 1)
        self.around = nn.Conv2d(self.channels, self.channels, 3, padding=1)
        self.norm = nn.GroupNorm(self.channels, self.channels)

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        """Each group's cells, gated by what a row-and-column view and a local view agree on."""
        groups = given.reshape(-1, self.channels, *given.shape[2:])
        rows, columns = (self.along(groups.mean(dim, keepdim=True)).sigmoid() for dim in (3, 2))
        wide, local = self.norm(groups * rows * columns), self.around(groups)
        gate = _pooled_by(wide, local) + _pooled_by(local, wide)
        return (groups * gate.sigmoid()).reshape(given.shape)


def _pooled_by(judge: torch.Tensor, features: torch.Tensor) -> torch.Tensor:
    weights = judge.mean(dim=(2, 3), keepdim=True).softmax(dim=1)
    return (weights * features).sum(dim=1, keepdim=True)


class Autoencoder(nn.Module):
    """For square images of any size."""

    mean: torch.Tensor | None

    def __init__(self, options: Architecture, size_px: int, channels: int) -> None:
        super().__init__()
        self.options, self.size_px, self.channels = options, size_px, channels
        depths = range(options.layers)
        widths = [channels, *(max(options.width >> depth, 1) for depth in reversed(depths))]
        sides = [math.ceil(size_px / 2**depth) for depth in range(options.layers + 1)]

        def stage(resize: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
            width = resize.out_channels
            attention = MultiScaleAttention(width, options.attention_groups)
            return nn.Sequential(
                resize,
                nn.BatchNorm2d(width),
                nn.LeakyReLU(SLOPE),
                MultiScaleBlock(width),
                attention,
            )

        def doubling(depth: int) -> nn.ConvTranspose2d:
            extra = 1 - sides[depth] % 2
            return nn.ConvTranspose2d(widths[depth + 1], widths[depth], 3, 2, 1, extra)

        deepest = options.width, sides[-1], sides[-1]
        self.stages = nn.Sequential(
            *(stage(nn.Conv2d(widths[d], widths[d + 1], 3, 2, 1)) for d in depths)
        )
        shape = channels, size_px, size_px
        self.register_buffer("mean", torch.full(shape, 0.5) if options.centre else None)
        self.to_latent = nn.Linear(math.prod(deepest), options.dimensions)
        level = nn.BatchNorm1d(options.dimensions, EPSILON, affine=False)
        self.level: nn.Module = level if options.centre else nn.Identity()
        self.from_latent = nn.Linear(options.dimensions, math.prod(deepest))
        self.decoder = nn.Sequential(
            nn.Unflatten(1, deepest), *(stage(doubling(d)) for d in depths[:0:-1]), doubling(0)
        )

    def encode(self, images: torch.Tensor) -> torch.Tensor:
        """`images x dimensions`."""
        images = images if self.mean is None else images - self.mean
        latent: torch.Tensor = self.level(self.to_latent(self.stages(images).flatten(1)))
        return latent

    def decode(self, latent: torch.Tensor) -> torch.Tensor:
        """Float32 images, since half precision is coarser than 8 bits near white."""
        logits: torch.Tensor = self.decoder(self.from_latent(latent)).float()
        return (logits if self.mean is None else logits + self.mean.logit(DARKEST)).sigmoid()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Their reconstructions."""
        return self.decode(self.encode(images))

    @torch.no_grad()
    def whiten(self, latent: torch.Tensor) -> None:
        """Change the latent's axes as little as gives these points no mean and unit covariance."""
        into, out, level = self.to_latent, self.from_latent, self.level
        if self.options.centre:  # The normalisation moves into the linear layer, to be mixed too.
            shift, variance = level.get_buffer("running_mean"), level.get_buffer("running_var")
            scale = (variance + EPSILON).rsqrt()
            into.weight.mul_(scale[:, None])
            into.bias.sub_(shift).mul_(scale)
            shift.zero_()
            variance.fill_(1 - EPSILON)
        mean = latent.double().mean(dim=0)
        variances, axes = torch.linalg.eigh(latent.double().T.cov())
        # Directions that nothing varies in are not blown up from their rounding errors.
        sd = variances.clamp(min=1e-8 * variances[-1] + 1e-20).sqrt()
        there, back, mean = (
            t.to(into.weight) for t in (axes / sd @ axes.T, axes * sd @ axes.T, mean)
        )
        into.bias.copy_(there @ (into.bias - mean))
        into.weight.copy_(there @ into.weight)
        out.bias.add_(out.weight @ mean)
        out.weight.copy_(out.weight @ back)


def build_discriminator(dimensions: int) -> nn.Module:
    """Its logit says that a point is a standard normal draw, and not an image's embedding."""
    return nn.Sequential(
        nn.Linear(dimensions, DISCRIMINATOR_WIDTH),
        nn.LeakyReLU(SLOPE),
        nn.Linear(DISCRIMINATOR_WIDTH, DISCRIMINATOR_WIDTH),
        nn.LeakyReLU(SLOPE),
        nn.Linear(DISCRIMINATOR_WIDTH, 1),
        nn.Flatten(0),
    )
