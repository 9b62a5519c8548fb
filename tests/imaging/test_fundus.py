from collections import defaultdict

import cv2
import numpy as np
import pandas as pd
import pytest
from skimage.filters import sato
from sklearn.metrics import roc_auc_score

from oculomics.imaging.fundus.field import Square, find_field
from oculomics.imaging.fundus.options import Grading, PhotographRecipe
from oculomics.imaging.fundus.prepare import AutomorphMask, examine, prepare_photograph
from oculomics.imaging.fundus.quality import rejection
from oculomics.imaging.reading import UnusableScanError
from oculomics.simulation.pictures import draw_fundus
from oculomics.storage import Local
from tests.photographs import as_automorph_crops, dice, draw, save, spoil

HELD_OUT = [*(f"0{n}_{kind}" for n in (2, 4, 6) for kind in ("h", "g", "dr")), "07_g"]
"""The other ten masks of HRF chose the segmenter's constants. Never tune on these."""


def grade(image):
    return rejection(examine(image, find_field(image))[1], Grading())


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


@pytest.fixture
def prepare(tmp_path):
    def prepared(image, given=None, size_px=128):
        save(tmp_path / "photograph.png", image)
        file = Local(tmp_path / "photograph.png")
        return prepare_photograph(file, PhotographRecipe(size_px), given)

    return prepared


@pytest.mark.parametrize(
    ("frame", "centre", "radius"),
    [
        ((1536, 2048), (760, 1040), 690),
        ((341, 512), (170, 256), 238),
        ((300, 300), (150, 150), 150),
        ((300, 400), (110, 260), 140),
    ],
)
def test_the_crop_is_the_square_around_the_field(frame, centre, radius):
    image, _ = draw(0, frame, centre, radius)
    corner = centre[1] + int(0.7 * radius), centre[0] - int(0.7 * radius)
    cv2.circle(image, corner, radius // 12, (180, 90, 40), -1)  # A camera's notch.
    image[:, : centre[1] - radius // 2] = 0  # A shadow.
    square = find_field(image).square
    expected = centre[1] - radius, centre[0] - radius, 2 * radius
    assert (square.left, square.top, square.side) == pytest.approx(expected, abs=radius / 50)


def test_a_photograph_without_a_border_is_kept_whole():
    image, _ = draw(radius=400)
    assert find_field(image).square == Square(0, -50, 400)
    assert grade(image) is None


def test_the_fourth_channel_is_the_share_of_each_pixel_that_is_vessel(prepare):
    image, vessels = draw()
    pixels, summary = prepare(image)
    truth = find_field(image).square.crop(vessels * np.uint8(255), 128)
    assert (pixels.shape, pixels.dtype) == (PhotographRecipe(128).shape, np.uint8)
    assert np.corrcoef(pixels[0, ..., 3].ravel(), truth.ravel())[0, 1] > 0.9
    assert np.median(pixels[0, 40:90, 40:90, :3], axis=(0, 1)) == pytest.approx(
        (180, 90, 40), abs=2
    )
    # If these move, raise the number in `PhotographRecipe.processing`.
    assert pixels.mean(axis=(0, 1, 2)) == pytest.approx([137.97, 68.18, 30.29, 12.83], abs=0.05)
    assert summary.quality == pytest.approx(
        {"dark": 0.0036, "glare": 0.0, "vessel_reach": 0.7472}, abs=0.002
    )


def test_simulated_photographs_pass_and_their_arcades_are_found():
    for seed in range(20):
        image = draw_fundus(defaultdict(float), 96, np.random.default_rng(seed))[..., ::-1].copy()
        field = find_field(image)
        vessels, measures = examine(image, field)
        core = cv2.erode(field.inside(len(vessels)).view(np.uint8), np.ones((7, 7)), borderValue=0)
        green = field.square.crop(image, len(vessels))[..., 1].astype(float)
        ridges = sato(green, sigmas=[0.8]) * core
        assert dice(vessels & (core > 0), ridges > np.percentile(ridges[core > 0], 92)) > 0.7
        assert rejection(measures, Grading()) is None


@pytest.mark.parametrize(("size_px", "noise"), [(96, 2), (96, 10), (512, 2), (512, 10)])
def test_noise_has_no_vessels(size_px, noise):
    image = np.random.default_rng(0).normal((170, 80, 50), noise, (size_px, size_px, 3))
    image = image.astype(np.uint8)
    assert examine(image, find_field(image))[0].mean() < 0.002
    assert grade(image) == "blurred or obscured"


@pytest.mark.parametrize(
    ("fault", "amount", "verdict"),
    [
        ("exposure", 0.6, None),
        ("exposure", 0.1, "too dark"),
        ("exposure", 0, "too dark"),
        ("exposure", 3, "over-exposed"),
        ("shadow", 0.3, None),
        ("shadow", 0.6, "too dark"),
        ("blur", 0.002, None),
        ("blur", 0.03, "blurred or obscured"),
    ],
)
def test_the_grader_names_a_planted_fault(fault, amount, verdict):
    assert grade(spoil(draw()[0], fault, amount)) == verdict


@pytest.mark.parametrize("centre", [(150, 200), (100, 230), (190, 110)])
def test_automorphs_mask_lines_up_even_where_the_frame_cuts_the_field(prepare, tmp_path, centre):
    image, vessels = draw(centre=centre)
    theirs = centre[0] + 2, centre[1] - 3
    save(tmp_path / "mask.png", as_automorph_crops(vessels, theirs, 143))
    pixels, summary = prepare(image, AutomorphMask(Local(tmp_path / "mask.png"), *theirs, 143), 280)
    is_dark = (pixels[0, ..., 1] < 75) & (pixels[0, ..., 0] > 125)
    assert dice(pixels[0, ..., 3] > 127, is_dark) > 0.93
    assert summary.pixels == prepare(image, size_px=280)[1].pixels


def test_a_mask_of_a_resized_copy_or_a_damaged_one_is_not_used(prepare, tmp_path):
    (image, vessels), file = draw(), tmp_path / "mask.png"
    save(file, as_automorph_crops(vessels[::2, ::2], (75, 100), 70))
    with pytest.raises(UnusableScanError, match="not where AutoMorph"):
        prepare(image, AutomorphMask(Local(file), 75, 100, 70))
    file.write_bytes(file.read_bytes()[:99])
    with pytest.raises(UnusableScanError, match="unreadable AutoMorph mask"):
        prepare(image, AutomorphMask(Local(file), 150, 200, 140))


def test_a_sliver_is_no_photograph(prepare):
    with pytest.raises(UnusableScanError, match="too small or narrow"):
        prepare(draw()[0][140:180])


def test_the_segmenter_agrees_with_masks_that_it_was_not_tuned_on(reference):
    scores = []
    for name in HELD_OUT:
        image = read(reference / f"images/hrf/images/{name}.jpg")
        truth = read(reference / f"images/hrf/vessels/{name}.png")[..., 0] > 127
        field = find_field(image)
        vessels, square = examine(image, field)[0], field.square
        whole = Square(-square.left, -square.top, 512).crop(vessels.view(np.uint8), 512)
        scores.append(dice(whole[: len(truth)] > 0, truth))
    print(f"Dice {np.mean(scores):.3f}, from {min(scores):.3f} to {max(scores):.3f}")
    assert np.mean(scores) >= 0.65


def test_the_grader_passes_hrf(reference):
    verdicts = [grade(read(path)) for path in (reference / "images/hrf/images").iterdir()]
    assert verdicts == [None] * 45


@pytest.fixture
def hygd(reference):
    """The odd groups of patients. The even ones chose the grader's limits."""
    table = pd.read_csv(reference / "images/hygd/labels.csv").query("group % 2 == 1")
    return table.assign(file=[reference / "images/hygd" / file for file in table["file"]])


def test_the_grader_rejects_what_another_model_scores_low(hygd):
    measures = [examine(image, find_field(image))[1] for image in map(read, hygd["file"])]
    reach = pd.Series([each["vessel_reach"] for each in measures], hygd.index)
    is_rejected = pd.Series([bool(rejection(each, Grading())) for each in measures], hygd.index)
    bands = is_rejected.groupby(pd.cut(hygd["quality"], [0, 4, 5, 6, 10], right=False))
    auc = roc_auc_score(hygd["quality"] >= 5, reach)
    print(bands.agg(["sum", "size"]), auc, reach.corr(hygd["quality"], method="spearman"))
    assert auc > 0.75
    assert bands.mean().iloc[0] > 0.15 > 0.02 > bands.mean().iloc[-1]


@pytest.mark.parametrize(
    ("fault", "amounts"),
    [
        ("blur", (0.002, 0.008, 0.016)),
        ("exposure", (0.5, 0.25, 0.1)),
        ("exposure", (2, 4, 6)),
        ("shadow", (0.3, 0.5, 0.65)),
        ("eyelid", (0.3, 0.65, 0.9)),
    ],
)
def test_real_photographs_are_rejected_when_badly_spoilt(hygd, fault, amounts):
    images = list(map(read, hygd.query("quality >= 6.5").drop_duplicates("group")["file"][:20]))
    rejected = [sum(bool(grade(spoil(image, fault, by))) for image in images) for by in amounts]
    print(f"{fault} of {amounts}: {rejected} of {len(images)} rejected")
    assert rejected[0] <= 5
    assert rejected[-1] >= 14
