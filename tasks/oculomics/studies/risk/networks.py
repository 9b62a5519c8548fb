"""The five networks behind an imaging score, on some people's scans.

PyTorch is imported only once there is a scan to score.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from oculomics.cohort.folds import PAIRED, TEST, roles
from oculomics.imaging.cache import ScanCache
from oculomics.imaging.logits import LogitCache
from oculomics.imaging.options import Network
from oculomics.runtime.code import code_digest, library_versions
from oculomics.runtime.digests import digest_value
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.shelf import Version, digests_under

if TYPE_CHECKING:
    from oculomics.imaging.batches import Scans

SCORER = "oculomics.imaging.scorer"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Networks:
    """A folder of weights for each paired fold, and the decoded scans that they read."""

    folders: Sequence[Path]
    network: Network
    per_slice: bool
    cache: ScanCache

    @classmethod
    def frozen(cls, version: Version, arm: str, cache: ScanCache) -> Self:
        """Those of a version's `ids` or `fundus`."""
        folder, built = version.fetch(f"{arm}/{layout.NETWORKS}"), version.manifest.arms[arm]
        return cls([folder / str(n) for n in range(PAIRED)], built.network, built.per_slice, cache)

    def logit_cache(self) -> LogitCache:
        """It lies beside the decoded scans, where a withdrawal's purge looks.

        It goes by all that decides a logit, and not by a version's name, so a training run can fill
        it for the version that it has yet to freeze.
        """
        weights = digests_under({str(n): folder for n, folder in enumerate(self.folders)})
        decoded = Path(str(self.cache.storage)).name
        code = code_digest(SCORER), library_versions(SCORER)
        key = digest_value([weights, asdict(self.network), self.per_slice, decoded, code])
        storage = self.cache.storage.parent / f"logits-{key[:16]}"
        return LogitCache(storage, len(self.folders), self.cache.recipe.shape[0])

    def predict(
        self,
        people: pd.DataFrame,
        scans: pd.DataFrame,
        batch_size: int,
        scratch: Path,
        *,
        validating: bool = False,
        reuse: bool = False,
        keep: bool = False,
    ) -> pd.DataFrame:
        """`participant_id`, `model` and a logit for each slice, averaged over each person's eyes.

        Each network takes its held-out and test people, or when `validating` its inner validation
        people. It may `reuse` the logits in the cache, and `keep` new ones there.
        """
        table, cache = scans.merge(people[["participant_id", "fold"]]), self.logit_cache()
        scan, digests = pd.factorize(table["digest"])
        side = (table["eye"] == "right").to_numpy(int)
        logits = cache.read(list(digests)) if reuse else cache.blank(len(digests))
        fold, is_new, parts = table["fold"].to_numpy(), np.zeros(len(digests), bool), []
        for model in range(len(self.folders)):
            who = roles(fold, model, PAIRED)
            groups = [who.tune] if validating else [who.held_out, fold == TEST]
            is_unknown = np.isnan(logits[scan, side, model]).any(axis=1)
            wanted = [group & is_unknown for group in groups]
            if np.any(wanted):
                scored = self._score(model, table, wanted, batch_size, scratch)
                for rows, values in zip(wanted, scored, strict=True):
                    logits[scan[rows], side[rows], model], is_new[scan[rows]] = values, True
            for rows in groups:
                means = _by_person(table[rows], logits[scan[rows], side[rows], model])
                parts.append(means.assign(model=model))
        if reuse:
            log.info("Scored %d of %d scans", is_new.sum(), len(digests))
        if keep:
            cache.write(list(digests[is_new]), logits[is_new])
        return pd.concat(parts).reset_index()

    def _score(
        self, model: int, table: pd.DataFrame, groups: list[np.ndarray], batch: int, scratch: Path
    ) -> list[np.ndarray]:
        from oculomics.imaging.scorer import Scorer

        scorer = Scorer(self.folders[model], self.network, self.cache.recipe, self.per_slice)
        return scorer.predict(in_cache(table, self.cache), groups, batch, scratch)


def in_cache(table: pd.DataFrame, cache: ScanCache) -> "Scans":
    """The scans of a table with `digest` and `eye`."""
    from oculomics.imaging.batches import Scans

    return Scans.of(table, cache)


def _by_person(scans: pd.DataFrame, logits: np.ndarray) -> pd.DataFrame:
    """By eye first, so that repeat scans do not make one eye count for more."""
    eyes = pd.MultiIndex.from_frame(scans[["participant_id", "eye"]].fillna(""))
    mean = pd.DataFrame(logits, eyes).groupby(level=[0, 1]).mean().groupby(level=0).mean()
    return mean.add_prefix("slice_")
