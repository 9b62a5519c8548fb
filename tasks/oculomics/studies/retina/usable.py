"""Listed images to decoded ones, each with the reason why it is not used, if there is one."""

from functools import partial

import pandas as pd

from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.fundus.options import Grading
from oculomics.imaging.fundus.prepare import AutomorphMask, prepare_photograph
from oculomics.imaging.fundus.quality import rejection
from oculomics.imaging.ingest import Decoder, describe, fill, resize_scan
from oculomics.release import automorph
from oculomics.release.manifest import Release
from oculomics.runtime.digests import digest_value
from oculomics.runtime.workspace import Workspace
from oculomics.studies.intake.owners import note_owners
from oculomics.studies.retina.preparation import Selection

UNFINISHED = "that AutoMorph did not finish"


def sift_images(
    listed: pd.DataFrame,
    release: Release,
    cache: ScanCache,
    selection: Selection,
    workspace: Workspace | None = None,
) -> pd.DataFrame:
    """The modality's rows of a table of scans, which has each file's `digest`.

    They gain `pixels`, `source`, a `rejection` for poor quality and a `fault` for anything else.
    An image with neither is usable, and `digest` now names it in the cache. Give `workspace` if
    the cache is its own, so that a withdrawal finds what is written there.
    """
    images = listed[listed["modality"] == selection.modality].reset_index(drop=True)
    blank, root = pd.Series(index=images.index, dtype="str"), release.root
    rejected, faults, masks = blank.copy(), blank.copy(), dict[str, AutomorphMask]()
    if selection.min_quality is not None:
        rejected[images["quality"] < selection.min_quality] = "below `min_quality`"
        rejected[images["quality"].isna()] = "with no quality score"
    if selection.grading and release.automorph:
        results = automorph.read_results(release, images["file"])
        rejected[results["is_rejected"]] = "by AutoMorph"
        faults[results["mask"].isna() & ~results["is_rejected"]] = UNFINISHED
        masks = _name_by_mask(images, results.dropna(subset="mask"), release, workspace)
    chosen = images[rejected.isna() & faults.isna()]
    decoders: dict[str, Decoder] = {
        digest: partial(prepare_photograph, root / file, cache.recipe, masks.get(digest))
        if selection.grading
        else partial(resize_scan, root / file, cache.recipe)
        for digest, file in zip(chosen["digest"], chosen["file"], strict=True)
    }
    if workspace:
        note_owners(workspace, chosen)
    known = fill(cache, decoders, root)
    images = images.join(describe(chosen[["digest"]], known).drop(columns="digest"))
    if limits := selection.grading:
        grades = {digest: _grade(found, limits) for digest, found in known.items()}
        rejected = rejected.fillna(chosen["digest"].map(grades).astype("str"))
    return images.assign(rejection=rejected, fault=faults.fillna(images["fault"]))


def _grade(found: Summary | str, limits: Grading) -> str | None:
    measures = found.quality if isinstance(found, Summary) else None
    return rejection(measures, limits) if measures else None


def _name_by_mask(
    images: pd.DataFrame, kept: pd.DataFrame, release: Release, workspace: Workspace | None
) -> dict[str, AutomorphMask]:
    """Fold each mask and its circle into the image's `digest`, so that a change is decoded anew."""
    files = list(map(release.root.__truediv__, kept["mask"]))
    if workspace:
        contents = workspace.digests.of_files(files)
    else:
        contents = [digest_value((file.read() or b"").hex()) for file in files]
    circles = kept[["row", "column", "radius"]].astype(int).to_numpy().tolist()
    parts = zip(images["digest"][kept.index], contents, circles, strict=True)
    digests = list(map(digest_value, parts))
    images.loc[kept.index, "digest"] = pd.Series(digests, kept.index, "str")
    return {d: AutomorphMask(f, *c) for d, f, c in zip(digests, files, circles, strict=True)}
