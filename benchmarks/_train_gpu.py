"""`convnext_femto` at 224 pixels, in images per second with loading. A CPU gets a tiny trial."""

import os
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision import datasets, transforms

from oculomics.imaging.batches import Scans
from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.classifying import LabelledScans, predict, prepare
from oculomics.imaging.network import build_network
from oculomics.imaging.options import Network, Recipe, Training
from oculomics.storage import Local
from oculomics.training import devices
from oculomics.training.trainer import Trainer

ARCHITECTURE, DEVICE = "convnext_femto", devices.pick_device()
SCANS, BATCH, PLAIN_STEPS = (4096, 512, 60) if DEVICE.type == "cuda" else (16, 16, 4)
RECIPE = Recipe(slices=16)


def plain_loop(folder: Path, images: np.ndarray) -> float:
    """With mixed precision, and a worker on every core. The first steps are not timed."""
    for number, image in enumerate(images):
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number % 2}/{number}.png")
    steps = transforms.Resize((224, 224)), transforms.RandomAffine(20, (0.1, 0.1))
    files = datasets.ImageFolder(
        folder, transforms.Compose([*steps, transforms.ToTensor()]), loader=Image.open
    )
    workers = len(os.sched_getaffinity(0))
    warm_up = 2 * workers  # What the loader has read ahead by then.
    sampler = torch.utils.data.RandomSampler(files, True, BATCH * (warm_up + PLAIN_STEPS))
    loader = torch.utils.data.DataLoader(
        files, BATCH, sampler=sampler, num_workers=workers, pin_memory=DEVICE.type == "cuda"
    )
    model = timm.create_model(ARCHITECTURE, in_chans=1, num_classes=2).to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)
    for step, (pixels, labels) in enumerate(loader, 1):
        with devices.mixed_precision(DEVICE):
            logits = model(pixels.to(DEVICE, non_blocking=True))
            loss = torch.nn.functional.cross_entropy(logits, labels.to(DEVICE, non_blocking=True))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step == warm_up:
            loss.item()
            started = time.perf_counter()
    loss.item()
    return BATCH * PLAIN_STEPS / (time.perf_counter() - started)


def ours(folder: Path, images: np.ndarray) -> tuple[float, float]:
    """Training with its validation and checkpoints, and scoring, each after it has compiled."""
    cache, names = ScanCache(Local(folder), RECIPE), np.arange(1000, 1000 + SCANS).astype(str)
    small = np.array([Image.fromarray(image).resize((224, 224)) for image in images])[..., None]
    for number, name in enumerate(names):
        cache.put(name, small[number % 4 :: 4], Summary("", "", []))
    scans, rows = Scans(cache, names, np.arange(SCANS) % 2 == 0), np.arange(SCANS)
    examples = LabelledScans(scans, rows % 4 == 0, rows, rows[::7], Training(batch_size=BATCH), 0)
    network = build_network(Network(ARCHITECTURE), RECIPE)
    trainer = Trainer(
        prepare(network, examples), examples, examples.options, 0, DEVICE, checkpoint=folder / "c"
    )
    many, rates = scans.subset(np.tile(rows, 4)), []
    for work, count in (
        (trainer.run_epoch, SCANS * examples.run),
        (lambda: predict(network, many, DEVICE, BATCH), len(many) * RECIPE.slices),
    ):
        work()
        started = time.perf_counter()
        work()
        rates.append(count / (time.perf_counter() - started))
    return rates[0], rates[1]


def race(folder: Path) -> float:
    """Both read their files from the page cache."""
    bands = 90 + 70 * np.sin(np.arange(650) / 20)[:, None]
    images = np.random.default_rng(0).normal(bands, 10, (64, 650, 512)).clip(0, 255).astype("u1")
    theirs, (training, scoring) = plain_loop(folder / "png", images), ours(folder, images)
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE.type
    print(f"{name}: {training:,.0f} images/s against {theirs:,.0f}; scoring {scoring:,.0f}")
    return training / theirs
