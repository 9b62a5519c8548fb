"""One fold's networks as a folder: a shared one, or in the published recipe one for each slice."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from oculomics.imaging.batches import Scans
from oculomics.imaging.classifying import LabelledScans, fit_network, predict
from oculomics.imaging.network import SliceNetwork, build_network
from oculomics.imaging.options import Network, Recipe
from oculomics.training.checkpoints import save_weights
from oculomics.training.devices import pick_device
from oculomics.training.trainer import Curve

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scorer:
    """The folder holds `model.safetensors`, or `slice_N.safetensors` for each slice."""

    folder: Path
    network: Network
    recipe: Recipe
    per_slice: bool

    def fit(self, examples: LabelledScans, start: Path | None, progress: Path) -> Curve:
        """Train from a backbone's weights, or random ones, with checkpoints in `progress`."""
        curves: Curve = []
        for number, scans in enumerate(self._views(examples.scans, self.folder.parent)):
            if self.per_slice:
                log.info("Network %d of %d", number + 1, self.recipe.shape[0])
            own = replace(examples, scans=scans, seed=examples.seed + number)
            torch.manual_seed(own.seed)
            network, path = self._build(), self._path(scans.slices[0])
            if start:
                network.backbone.load_state_dict(load_file(start))
            curve = fit_network(network, own, pick_device(), progress / path.name)
            save_weights(network.state_dict(), path)
            curves += [epoch | {"network": number} for epoch in curve]
        return curves

    def predict(
        self, scans: Scans, groups: list[np.ndarray], batch_size: int, scratch: Path
    ) -> list[np.ndarray]:
        """`scans x slices` logits for each mask. No batch mixes groups, so none affects another."""
        used, count = np.logical_or.reduce(groups), self.recipe.shape[0]
        results = [np.empty((group.sum(), count), np.float32) for group in groups]
        for view in self._views(scans.subset(used), scratch):
            network = self.load(view.slices[0])
            for group, out in zip(groups, results, strict=True):
                own = view.subset(group[used])
                out[:, np.sort(view.slices)] = predict(network, own, pick_device(), batch_size)
        return results

    def load(self, slice_number: int) -> SliceNetwork:
        """The network that scores one slice."""
        network = self._build()
        network.load_state_dict(load_file(self._path(slice_number)))
        return network

    def _views(self, scans: Scans, scratch: Path) -> Iterator[Scans]:
        return scans.single_slices(scratch) if self.per_slice else iter([scans])

    def _build(self) -> SliceNetwork:
        return build_network(self.network, self.recipe, per_slice=self.per_slice)

    def _path(self, slice_number: int) -> Path:
        return self.folder / f"{f'slice_{slice_number}' if self.per_slice else 'model'}.safetensors"
