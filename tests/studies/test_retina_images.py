import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from oculomics.cohort.sentences import WITHHELD, screened
from oculomics.documents import to_yaml
from oculomics.errors import BadInputError
from oculomics.imaging import decode
from oculomics.imaging.cache import ScanCache
from oculomics.imaging.fundus import prepare
from oculomics.imaging.options import ColourRecipe, Recipe
from oculomics.release.automorph import CROPS, GRADES, MASKS
from oculomics.release.discover import discover
from oculomics.release.manifest import read_release
from oculomics.release.reader import list_scans, read_tables
from oculomics.release.request import Request
from oculomics.release.upload import upload
from oculomics.runtime.artifacts import Out, Table
from oculomics.runtime.local import walk
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Run, step
from oculomics.runtime.store import Store
from oculomics.runtime.workspace import Workspace, unique_name
from oculomics.simulation.containers import as_zip
from oculomics.storage import Local
from oculomics.storage.local import digest_file
from oculomics.studies.intake.owners import purge_scans
from oculomics.studies.intake.steps.release import ReleaseTables
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.retina.images import FundusImages, OctImages, add_images
from oculomics.studies.retina.usable import sift_images
from tests.photographs import draw, save, spoil, write_automorph

PEOPLE = [f"900000{number}" for number in range(6)]
NAMES = [f"{who}_21015_0_0" for who in PEOPLE]
SMALL = {"recipe": {"size_px": 64}, "max_set_aside": 0.2}


def listed(release):
    request = Request(modalities=("oct", "fundus"), is_optional=True)
    scans = read_tables(release, request, [], []).tables["scans"]
    return scans.assign(digest=[digest_file(release.fetch(file)) for file in scans["file"]])


@step(image="analysis")
def list_images(release: ReleaseTables, scans: Out[Table]) -> None:
    """The validated table, without the seconds that validating takes."""
    scans.write(listed(read_release(release.run.release_file)))


class Site:
    def __init__(self, folder):
        self.data, self.file = folder / "data", folder / "release.yaml"
        self.workspace = Workspace(folder / "workspace").open()
        self.data.mkdir()

    def describe(self):
        self.file.write_text(to_yaml(discover(self.data, None, digest_file)))
        return read_release(self.file)

    def run(self, options):
        self.describe()
        plan, source = Plan(), ReleaseTables(Request(modalities=(options.modality,)))
        images = add_images(plan, options.modality, options, plan.add(list_images, release=source))
        run = Run(unique_name(), self.workspace, self.file, Local(self.file))
        *_, (_, receipt) = walk(plan, run)
        paths = {name: Store(self.workspace).path(out) for name, out in receipt.outputs.items()}
        self.cached, self.cache = receipt.cached, images.cache.during(run).open()
        self.scans = pd.read_parquet(paths["scans"])
        self.counts = pd.read_parquet(paths["counts"]).set_index("stage")["n"].to_dict()
        self.warnings = json.loads(paths["notes"].read_text())["warnings"]
        (self.claim,) = json.loads(paths["claim"].read_text()).values()
        assert WITHHELD not in screened(" ".join(self.warnings))
        return self.scans["participant_id"].tolist()

    def pixels(self):
        out = np.empty((len(self.scans), *self.cache.recipe.shape), np.uint8)
        self.cache.read_runs(self.scans["digest"].to_numpy(), np.zeros(len(out), int), out)
        return out


@pytest.fixture
def site(tmp_path):
    """UK Biobank's shape, with a photograph of each person."""
    site = Site(tmp_path)
    (site.data / "table.csv").write_text("eid,p31\n" + "".join(f"{who},1\n" for who in PEOPLE))
    for seed, name in enumerate(NAMES):
        save(site.data / f"Bulk/{name}.png", draw(seed)[0])
    return site


@pytest.fixture
def results(site):
    """Good, usable, doubtful, rejected, good, and not processed."""
    grades = dict(zip(NAMES, [(0, 0.0), (1, 0.2), (1, 0.25), (2, 0.9), (0, 0.1)], strict=False))
    masks = {NAMES[seed]: draw(seed)[1] for seed in (0, 1, 4)}
    write_automorph(folder := site.data / "Bulk/A/Results", grades, masks)
    save(folder / f"M0/images/{NAMES[0]}.png", draw()[0])
    return folder


@pytest.fixture
def decoded(monkeypatch):
    paths, read = [], prepare.read_scan
    monkeypatch.setattr(prepare, "read_scan", lambda *a, **k: paths.append(a[0]) or read(*a, **k))
    return paths


def test_oct_keeps_the_central_slice_of_scans_of_quality_40_or_more(tmp_path, monkeypatch):
    site, rng = Site(tmp_path), np.random.default_rng(0)
    volumes = rng.integers(0, 255, (6, 128, 32, 32), np.uint8)
    for number, volume in enumerate(volumes):
        (site.data / f"{number}.zip").write_bytes(as_zip(volume[: 128 - (number == 5)], 1))
    (site.data / "participants.csv").write_text("participant_id\na\nb\nc\nd\n")
    table = {
        "participant_id": [*"aaabcd"],
        "file": [f"{number}.zip" for number in range(6)],
        "modality": "oct",
        "eye": ["left", "right", *["left"] * 4],
        "date": ["2010-01-01", "2010-01-01", *["2014-01-01"] * 4],
        "quality": [40, 70, 55, 39.9, None, 60],
    }
    pd.DataFrame(table).to_csv(site.data / "images.csv", index=False)
    opened, open_image = [], decode.open_image
    monkeypatch.setattr(
        decode, "open_image", lambda *a, **k: opened.append(1) or open_image(*a, **k)
    )
    options = {"recipe": {"size_px": 32}, "max_set_aside": 0.25}

    assert site.run(OctImages(**options)) == [*"aaa"]
    assert site.scans["visit"].tolist() == [0, 0, 1]
    assert np.array_equal(site.pixels()[:, 0, ..., 0], volumes[:3, 64])
    assert len(opened) == 3
    assert [*site.counts.items()] == [("with images", 4), ("of good quality", 2), ("usable", 1)]
    assert site.run(OctImages(**options, min_quality=None)) == [*"aaabc"]
    with pytest.raises(BadInputError, match="1 with the wrong number of slices"):
        site.run(OctImages(recipe={"size_px": 32}))
    with pytest.raises(BadInputError, match="Lower `min_quality`"):
        site.run(OctImages(**options, min_quality=71))


def test_recipes_keep_their_shapes_and_their_own_folders():
    assert OctImages(recipe={"slices": 49}).recipe.shape == (1, 224, 224, 1)
    assert FundusImages(**SMALL).recipe.shape == (1, 64, 64, 4)
    for kind, recipe in (OctImages, {"max_slices": 2}), (FundusImages, {"colour": False}):
        with pytest.raises(ValidationError):
            kind(recipe=recipe)
    recipes = Recipe(), ColourRecipe(), FundusImages().recipe
    grey, colour, photograph = (DecodedScans(recipe).fingerprint() for recipe in recipes)
    assert (grey, colour) == ("f64447184a17da44", "fad135a0425f5263")
    assert photograph != colour


def test_planning_imports_no_scientific_library():
    code = "import sys, oculomics.studies.retina.images; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pyarrow", "cv2"} & {*modules}


def test_rejected_photographs_are_no_fault_and_other_limits_decode_nothing(site, decoded):
    for seed, fault in (1, ("exposure", 0.1)), (2, ("blur", 0.03)):
        save(site.data / f"Bulk/{NAMES[seed]}.png", spoil(draw(seed)[0], *fault))
    (site.data / f"Bulk/{NAMES[3]}.png").write_bytes(b"damaged")
    assert site.run(FundusImages(**SMALL)) == [PEOPLE[0], *PEOPLE[4:]]
    assert [*site.counts.items()] == [("with images", 6), ("usable", 5), ("of good quality", 3)]
    assert "1 unreadable" in site.warnings[0]
    assert "2 of 6 fundus scans were rejected (1 too dark, 1 blurred" in site.warnings[1]
    assert len(site.claim) == 5

    decoded.clear()
    assert len(site.run(FundusImages(**SMALL, grading={"min_vessel_reach": 0}))) == 4
    assert [path.stem for path in decoded] == [NAMES[3]]
    with pytest.raises(BadInputError, match="1 of 6 fundus scans could not be used"):
        site.run(FundusImages(recipe={"size_px": 64}))


def test_automorphs_grades_and_masks_replace_the_built_in_ones(site, results, decoded):
    save(site.data / f"Bulk/{NAMES[1]}.png", spoil(draw(1)[0], "blur", 0.03))
    assert site.run(FundusImages(**SMALL)) == [PEOPLE[n] for n in (0, 1, 4)]
    assert len(decoded) == 3
    assert site.pixels()[1, ..., 3].mean() == pytest.approx(255 * draw(1)[1].sum() / 281**2, 0.03)
    assert site.counts == {"with images": 6, "usable": 5, "of good quality": 3}
    assert "1 that AutoMorph did not finish" in site.warnings[0]
    assert "2 by AutoMorph" in site.warnings[1]
    with pytest.raises(BadInputError, match="run AutoMorph on every photograph"):
        site.run(FundusImages(recipe={"size_px": 64}))


def test_a_changed_mask_or_grade_is_noticed(site, results, decoded):
    site.run(options := FundusImages(**SMALL))
    before = site.pixels()
    site.run(options)
    assert site.cached

    decoded.clear()
    shutil.copy(results / MASKS / f"{NAMES[1]}.png", results / MASKS / f"{NAMES[0]}.png")
    site.run(options)
    assert (site.pixels() != before).any(axis=(1, 2, 3)).tolist() == [
        [False, False, False, True],
        *[[False] * 4] * 2,
    ]
    (results / GRADES).write_text((results / GRADES).read_text().replace("0.1,0", "0.6,2"))
    assert site.run(options) == PEOPLE[:2]
    assert len(decoded) == 1


@pytest.mark.parametrize("with_automorph", [False, True])
def test_a_withdrawal_removes_every_cached_form_of_a_photograph(site, request, with_automorph):
    site.run(FundusImages(**SMALL))
    if with_automorph:
        request.getfixturevalue("results")
        site.run(FundusImages(**SMALL))
    assert len(site.workspace.scans.names()) == 6 + 3 * with_automorph
    assert purge_scans(site.workspace, {PEOPLE[0]}) == 1 + with_automorph
    assert len(site.workspace.scans.names()) == 5 + 2 * with_automorph
    assert [*site.cache.summaries(site.scans["digest"].tolist())] == [*site.scans["digest"][1:]]


def test_the_work_is_the_same_outside_a_step(site, results, tmp_path):
    site.run(options := FundusImages(**SMALL))
    release, expected = site.describe(), site.pixels()
    site.cache = ScanCache(Local(tmp_path / "scratch"), options.recipe)
    images = sift_images(listed(release), release, site.cache, options.selection)
    site.scans = images[images["rejection"].isna() & images["fault"].isna()]
    assert np.array_equal(site.pixels(), expected)


def test_automorphs_folder_is_found_uploaded_and_never_taken_for_photographs(
    site, results, tmp_path
):
    release = site.describe()
    assert (release.automorph, release.tables) == ("Bulk/A/Results", ["table.csv"])
    for each in release, release.model_copy(update={"automorph": None}):
        assert list_scans(each)["file"].tolist() == [f"Bulk/{name}.png" for name in NAMES]
    site.run(FundusImages(**SMALL))
    expected = site.scans
    assert upload(release, Local(tmp_path / "copy")) == 1 + 6 + 2 + 3
    site.data = tmp_path / "copy"
    site.run(FundusImages(**SMALL))
    assert site.scans.equals(expected)
    shutil.copytree(results, site.data / "again")
    with pytest.raises(BadInputError, match="2 folders of AutoMorph's results"):
        site.describe()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (GRADES, "0.9,2", "0.9,3", "impossible value in 1 row"),
        (GRADES, "Prediction", "Grade", "no column prediction"),
        (GRADES, NAMES[3], NAMES[0], "differing results for one photograph in 2 rows"),
        (CROPS, ",140", ",wide", "not a number in 5 rows"),
    ],
)
def test_a_damaged_table_of_automorphs_is_refused(site, results, file, old, new, message):
    (results / file).write_text((results / file).read_text().replace(old, new))
    with pytest.raises(BadInputError, match=message) as refusal:
        site.run(FundusImages(**SMALL))
    assert "90000" not in str(refusal.value)


def test_photographs_that_automorph_cannot_tell_apart_are_refused(site, results, tmp_path):
    release, options = site.describe(), FundusImages()
    scans = listed(release).replace(f"Bulk/{NAMES[1]}.png", f"other/{NAMES[0]}.jpg")
    with pytest.raises(BadInputError, match="2 photographs share a name"):
        sift_images(scans, release, ScanCache(Local(tmp_path), options.recipe), options.selection)
