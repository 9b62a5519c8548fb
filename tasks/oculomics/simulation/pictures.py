"""OCT volumes and fundus photographs, drawn from a person's retina."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from oculomics.release.ukb.fields import EYES
from oculomics.simulation import containers
from oculomics.simulation.biology import LAYERS_UM, cup_to_disc, thickness_um
from oculomics.simulation.options import OCT_FIELDS, Simulation

FOLDER = "Bulk/Retinal Optical Coherence Tomography"
FUNDUS_FIELDS = 21015, 21016
DEPTH_UM = 560
BRIGHTNESS = np.array([205, 125, 60, 100, 45, 150, 220, 55], np.float32)
"""Of each layer, and then of the choroid."""
BACKGROUND = 12
INNER = ("rnfl", "gcipl", "inl")
"""The layers that thin out at the fovea."""

Person = Mapping[Any, Any]


def write_pictures(
    root: Path, person: Person, options: Simulation, rng: np.random.Generator
) -> None:
    """Both eyes' files, under UK Biobank's names. Right eyes mirror left ones."""
    who, kind = person["participant_id"], options.scan_format

    def write(title: str, field: int, suffix: str, content: bytes) -> None:
        folder = root / FOLDER / title / who[:2]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{who}_{field}_{person['scan_visit']}_0.{suffix}").write_bytes(content)

    for eye, fundus_field, oct_field in zip(EYES, FUNDUS_FIELDS, OCT_FIELDS[kind], strict=True):
        flip = slice(None, None, -1 if eye == "right" else 1)
        photo = draw_fundus(person, 3 * options.width_px // 2, rng)[:, flip]
        quality, serial = person[f"quality_{eye}"], int(rng.integers(10_000, 100_000))
        volume = draw_volume(person, quality, options.slices, options.width_px, rng)[..., flip]
        write(f"Fundus ({eye})", fundus_field, "png", containers.as_png(photo))
        if kind == "zip":
            write(f"Slices ({eye})", oct_field, kind, containers.as_zip(volume, serial))
        else:
            pack = containers.as_fds if kind == "fds" else containers.as_fda
            write(f"{kind.upper()} ({eye})", oct_field, kind, pack(volume, photo, eye))


def draw_volume(
    person: Person, quality: float, slices: int, width: int, rng: np.random.Generator
) -> np.ndarray:
    """`slices x height x width`, in the scanner's proportions of 650 by 512."""
    height = round(width * 650 / 512)
    x = np.linspace(-1, 1, width, dtype=np.float32)
    y = ((np.arange(slices, dtype=np.float32) + 0.5) / slices * 2 - 1)[:, None]
    pit = 1 - 0.75 * np.exp(-(x**2 + y**2) / 0.04)
    boundary = rng.uniform(0.1, 0.24) + rng.normal(0, 0.03) * x + 0.04 * x**2 + 0.01 * y
    rows = {
        layer: float(thickness_um(layer, person[layer] + rng.normal(0, 0.2))) / DEPTH_UM * height
        for layer in LAYERS_UM
    }
    boundary = (boundary * height + sum(rows[n] for n in INNER) * (1 - pit)).astype(np.float32)
    depth = np.arange(1, height + 1, dtype=np.float32)[:, None]
    # Brightness varies by scan and by layer, so that it does not give thickness away.
    levels = BRIGHTNESS * rng.uniform(0.7, 1.1) * rng.uniform(0.85, 1.15, len(BRIGHTNESS))
    levels[-1] *= 1 - 0.07 * person["ageing"]  # The choroid thins, and so reflects less.
    volume = np.full((slices, height, width), BACKGROUND, np.float32)
    steps = np.diff(levels, prepend=BACKGROUND)
    for layer, step in zip([*LAYERS_UM, None], steps, strict=True):
        volume += float(step) * np.clip(depth - boundary[:, None], 0, 1)
        if layer == "inl_elm":
            # A bright focus beside a dark one, which leaves both thickness and the mean untouched.
            centre, strength = rng.uniform(-0.6, 0.6), float(expit(1.5 * person["lesion"] - 0.5))
            along = (np.sin((x - centre) * 16) * np.exp(-((x - centre) ** 2) / 0.08)).astype(
                np.float32
            )
            down = np.exp(-np.square((depth - boundary[:, None]) / (0.05 * height) - 1.4))
            volume += 130 * strength * (0.8 + 0.3 * y[:, None]) * along * down
        if layer:
            boundary += rows[layer] * (pit if layer in INNER else 1)
    volume += (600 / max(quality, 10)) * rng.standard_normal(volume.shape, dtype=np.float32)
    return volume.clip(0, 255).astype(np.uint8)


def draw_fundus(person: Person, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size x size x 3`, blue first: the disc with its cup and atrophy, the macula and vessels."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j].astype(np.float32)
    disc_x, disc_y = rng.normal((-0.4, 0), 0.04)
    radius = np.hypot(x - disc_x, y - disc_y) / (0.22 * np.exp(0.08 * person["disc"]))
    image = np.empty((size, size, 3), np.float32)
    image[:] = np.array([35, 80, 175]) * rng.uniform(0.8, 1.2, 3)

    def paint(colour: tuple[int, int, int], cover: np.ndarray) -> None:
        image[:] += (np.array(colour, np.float32) - image) * cover[..., None]

    paint((150, 170, 200), 0.25 * expit(person["rnfl"]) * np.exp(-radius / 3))
    paint((20, 40, 110), 0.6 * np.exp(-((x - 0.25) ** 2 + y**2) / 0.03))
    paint((90, 110, 110), expit(1.5 * person["atrophy"]) * expit((1.45 - radius) * 15))
    paint((90, 160, 240), expit((1 - radius) * 15))
    paint((205, 240, 255), expit((cup_to_disc(person["cup"]) - radius) * 15))
    calibre = 0.026 * np.exp(0.35 * person["calibre"])
    for bend in np.array([-1.0, -0.45, 0.45, 1.0]) * rng.uniform(0.85, 1.15, 4):
        arcade = y - disc_y - 0.6 * bend * np.sqrt(np.abs(x - disc_x))
        paint((25, 35, 120), 0.7 * np.exp(-np.square(arcade / calibre)))
    # The lens yellows.
    image *= rng.uniform(0.75, 1.05) * (1 - np.array([0.05, 0.02, 0]) * person["ageing"])
    image += 4 * rng.standard_normal(image.shape, dtype=np.float32)
    image[np.hypot(x, y) > 0.98] = 0
    return image.clip(0, 255).astype(np.uint8)
