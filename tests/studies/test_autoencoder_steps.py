import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from pydantic import ValidationError
from safetensors.torch import save_file
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timm.models.vgg import VGG, cfgs

from oculomics.errors import BadInputError
from oculomics.imaging.autoencoder.stored import embed, load
from oculomics.simulation.biology import LAYERS_UM
from oculomics.simulation.pictures import draw_fundus, draw_volume
from oculomics.studies.retina.autoencoders import FundusModel, OctModel, quick_model
from tests.autoencoders import TINY, Study, listing, recipe_of, resized, spots

BRIEF = {"epochs": 2, "warmup_epochs": 1, "batch_size": 16}
MODEL = OctModel(autoencoder=replace(TINY, centre=True, whiten=True), training=BRIEF)
SCANS = listing(np.arange(72) // 2, ["left", "right"] * 36)
FOLD = np.arange(36) % 12 - 2
"""People of -2 are not dealt."""
DEALT = listing(range(36))[["participant_id"]].assign(fold=FOLD).query("fold > -2")
IMAGES = spots(72)[0]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("study"), MODEL, IMAGES, SCANS, DEALT)


def test_a_partly_given_section_keeps_its_own_modalitys_defaults():
    given = {"autoencoder": {"dimensions": 128}, "training": {"epochs": 3}}
    for kind, own in (OctModel, (4, 1e-4, 0)), (FundusModel, (5, 5e-4, 0.2)):
        model = kind.model_validate(given)
        training = model.training
        assert (model.autoencoder.layers, training.learning_rate, training.perceptual_weight) == own
    for faulty in {"epoch": 3}, {"vgg16": "random"}, {"learning_rate": 0}:
        with pytest.raises(ValidationError):
            FundusModel(training=faulty)


def test_dealt_people_get_embeddings_of_their_left_eye_as_outside_a_step(study):
    table, names = study.table("embeddings"), [f"oct_00{n}" for n in range(4)]
    assert list(table) == ["participant_id", "visit", "date", *names]
    assert table["participant_id"].tolist() == DEALT["participant_id"].tolist()
    assert {*table[names].dtypes} == {np.dtype("float32")}
    left = torch.tensor(IMAGES[::2][FOLD > -2]).permute(0, 3, 1, 2) / 255
    expected = load(study.path("weights"))[0].encode(left).detach()
    np.testing.assert_allclose(table[names], expected, atol=1e-3)
    again = embed(study.path("weights"), study.cache, SCANS[::-1].merge(DEALT))
    pd.testing.assert_frame_equal(again, table)
    assert embed(study.path("weights"), study.cache, SCANS[1::2]).shape == (0, 7)
    larger = replace(study.cache, recipe=recipe_of(spots(1, size=32)[0]))
    with pytest.raises(BadInputError, match="differ in size or colour"):
        embed(study.path("weights"), larger, SCANS)


def test_inspection_measures_by_person_and_draws_every_dimension(study):
    metrics = study.table("metrics").set_index(["model", "split", "metric"])
    assert (len(metrics), {*metrics["n"]}) == (12, {3})
    pairs = torch.tensor(IMAGES[FOLD.repeat(2) == -1]).permute(0, 3, 1, 2) / 255
    pairs[1::2] = pairs[1::2].flip(3)
    errors = (load(study.path("weights"))[0](pairs) - pairs).abs().reshape(3, -1).mean(1).detach()
    reach = 1.96 * errors.std().item() / 3**0.5
    found = metrics.loc["autoencoder", "test", "l1"].tolist()[:3]
    assert found == pytest.approx(errors.mean().item() + np.array([0, -reach, reach]), rel=1e-4)
    drawn = sorted(path.name for path in study.path("pictures").iterdir())
    assert drawn == [*(f"oct_00{n}.jpg" for n in range(4)), "reconstructions.png"]
    assert study.stored("pictures").role == "participant"
    assert list(study.table("curve")) == ["epoch", "fit_loss", "tune_loss"]
    assert study.table("trials").shape == (0, 4)


@pytest.mark.parametrize(("folds", "is_same"), [([-2, -1], True), ([8], False)])
def test_only_development_peoples_images_shape_the_weights(study, tmp_path, folds, is_same):
    changed = np.isin(FOLD.repeat(2), folds)
    images = np.where(changed[:, None, None, None], 255 - IMAGES, IMAGES)
    scans = SCANS.drop(index=2)[::-1]  # One test image fewer, in another order.
    other = Study(tmp_path, MODEL, images, scans, DEALT[::-1], inspect=False)
    for output in "weights", "curve":
        assert (other.stored(output).digest == study.stored(output).digest) == is_same


def test_the_best_trial_is_trained_with_vgg16_from_a_folder(tmp_path):
    training = BRIEF | {"epochs": 1, "vgg16": "vgg", "learning_rate": 1e-4}
    model = FundusModel(
        autoencoder=asdict(TINY), training=training, search={"trials": 4, "epochs": 1, "layers": 0}
    )
    given = model, spots(72, channels=4)[0], SCANS, DEALT, "fundus"
    with pytest.raises(BadInputError, match=r"is missing. Correct `training\.vgg16`"):
        Study(tmp_path, *given)
    (tmp_path / "vgg").mkdir()
    vgg = VGG(cfgs["vgg16"][:5], num_classes=0, mlp_ratio=1 / 1024)
    save_file(vgg.state_dict(), tmp_path / "vgg/model.safetensors")
    study = Study(tmp_path, *given)
    trials = study.table("trials")
    (best,) = trials[trials["is_best"]].itertuples()
    assert (best.ssim, trials["trial"].tolist()) == (trials["ssim"].max(), [0, 1, 2, 3])
    about = json.loads((study.path("weights") / "model.json").read_text())
    assert json.loads(best.settings).items() <= (about["training"] | about["autoencoder"]).items()
    assert len(json.loads(best.settings)) == 6
    assert best.trial > 0


def test_too_few_images_or_no_left_eye_is_bad_input(tmp_path):
    with pytest.raises(BadInputError, match="and 0 validation images"):
        Study(tmp_path / "few", MODEL, IMAGES, SCANS, DEALT.query("fold < 9"))
    with pytest.raises(BadInputError, match="every image is of a right eye"):
        Study(tmp_path / "right", MODEL, IMAGES, SCANS.assign(eye="right"), DEALT)


def shortened(name, epochs):
    fields = quick_model(name, 1)
    fields["training"] = replace(fields["training"], epochs=epochs, cooldown_epochs=epochs // 2)
    return (OctModel if name == "oct" else FundusModel)(**fields)


@pytest.mark.parametrize(("name", "trait"), [("oct", "gcipl"), ("fundus", "cup")])
def test_quick_embeddings_carry_the_simulated_retina(tmp_path, name, trait):
    rng = np.random.default_rng(0)
    traits = [*LAYERS_UM, "cup", "disc", "lesion", "atrophy", "calibre", "ageing"]
    truth = pd.DataFrame(rng.standard_normal((1000, len(traits))), columns=traits)
    drawn = [
        draw_volume(person, 66, 1, 64, rng)[0] if name == "oct" else draw_fundus(person, 48, rng)
        for person in truth.to_dict("records")
    ]
    images, scans = resized(drawn, 32).reshape(1000, 32, 32, -1), listing(range(1000))
    dealt = scans[["participant_id"]].assign(fold=np.maximum(np.arange(1000) % 13 - 3, -1))
    study = Study(tmp_path, shortened(name, 10), images, scans, dealt, name, inspect=False)
    latent, test = study.table("embeddings").filter(like=name), dealt["fold"] == -1
    line = LinearRegression().fit(latent[~test], truth[trait][~test])
    assert line.score(latent[test], truth[trait][test]) > 0.25


def on_hygd(reference, folder, model, size_px):
    """The study, its test images' embeddings, and held-out AUCs. A `group` is one person."""
    labels = pd.read_csv(reference / "images/hygd/labels.csv")
    photos = [np.array(Image.open(reference / "images/hygd" / file)) for file in labels["file"]]
    scans, rng = listing(labels["group"], eye=None), np.random.default_rng(0)
    dealt = pd.DataFrame({"participant_id": rng.permutation(scans["participant_id"].unique())})
    dealt["fold"] = np.where(dealt.index % 5 == 0, -1, dealt.index // 5 % 10)
    study = Study(folder, model, resized(photos, size_px), scans, dealt, "fundus")
    each = embed(study.path("weights"), study.cache, scans.assign(participant_id=scans["digest"]))
    latent, test = each.filter(like="fundus").to_numpy(), scans.merge(dealt)["fold"] == -1
    aucs, is_case = {}, labels["label"]
    for name, x in {"embeddings": latent, "thumbnail": resized(photos, 8).reshape(-1, 192)}.items():
        learner = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
        scores = learner.fit(x[~test], is_case[~test]).decision_function(x[test])
        aucs[name] = roc_auc_score(is_case[test], scores)
    return study, latent[test], aucs


def test_real_photographs_are_reconstructed_and_their_glaucoma_separated(reference, tmp_path):
    study, _, aucs = on_hygd(reference, tmp_path, shortened("fundus", 10), 32)
    ssim = study.table("metrics").query("split == 'test' and metric == 'ssim'")
    assert ssim.set_index("model")["value"]["autoencoder"] > 0.84
    assert aucs["embeddings"] > 0.85
