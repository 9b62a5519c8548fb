import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from oculomics.imaging.cache import ScanCache
from oculomics.imaging.decode import decode_scan
from oculomics.imaging.ingest import ingest
from oculomics.imaging.options import Recipe
from oculomics.storage import Local


def encoded(pixels, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind)
    return buffer.getvalue()


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize("colour", [False, True])
def test_shrinking_agrees_with_pillows_box_filter(tmp_path, colour):
    pixels = noise(160, 128, 3) if colour else noise(160, 128)
    (tmp_path / "a.png").write_bytes(encoded(pixels))
    expected = np.array(Image.fromarray(pixels).resize((32, 32), Image.Resampling.BOX), int)
    ours, _ = decode_scan(tmp_path / "a.png", Recipe(32, colour=colour))
    assert np.abs(ours.squeeze() - expected).max() <= 1


def test_slices_are_taken_in_numeric_order(tmp_path):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        for index in sorted(range(12), key=str):
            archive.writestr(
                f"s/image77_{index}.png", encoded(np.full((40, 40), 10 * index, np.uint8))
            )
        archive.writestr("__MACOSX/s/._image77_0.png", b"not an image")
    volume, _ = decode_scan(tmp_path / "scan.zip", Recipe(32, slices=12, max_slices=4))
    assert volume[:, 0, 0, 0].tolist() == [10, 40, 70, 100]


@pytest.mark.parametrize("processes_from", [1, 100])
def test_bad_scans_are_set_aside_and_good_ones_are_decoded_once(
    tmp_path, monkeypatch, processes_from
):
    monkeypatch.setattr("oculomics.imaging.ingest.PROCESSES_FROM", processes_from)
    image = noise(64, 64)
    files = {
        "a.png": encoded(image),
        "same.tif": encoded(image, "TIFF"),
        "cut.png": encoded(image)[:900],
        "cut.jpg": encoded(image, "JPEG")[:1500],
        "empty.png": b"",
        "blank.png": encoded(image * 0),
        "bad.zip": b"PK",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    scans = pd.DataFrame(
        {"participant_id": files.keys(), "file": files.keys(), "digest": files.keys()}
    )
    scans["eye"] = ["left", "right", *[None] * 5]
    cache = ScanCache(Local(tmp_path / "cache"), Recipe(32))
    decoded, thumbnails = ingest(scans, Local(tmp_path), cache)
    assert decoded["fault"].fillna("").tolist() == [
        "",
        "",
        *["unreadable"] * 3,
        "blank",
        "unreadable",
    ]
    assert decoded["pixels"][0] == decoded["pixels"][1]
    left, right = thumbnails.filter(like="pixel_").to_numpy().reshape(2, 8, 8)
    np.testing.assert_allclose(left, image.reshape(8, 8, 8, 8).mean(axis=(1, 3)), atol=0.5)
    np.testing.assert_array_equal(left, right[:, ::-1])
    (tmp_path / "a.png").unlink()
    assert ingest(scans, Local(tmp_path), cache)[0].equals(decoded)
