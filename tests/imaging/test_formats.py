"""Every format of scan, whole and damaged."""

import contextlib
import io
import os
import struct
import zipfile
import zlib

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom.uid import JPEG2000Lossless, OphthalmicTomographyImageStorage, RLELossless

from oculomics.imaging.decode import decode_scan
from oculomics.imaging.options import Recipe
from oculomics.imaging.reading import UnusableScanError
from oculomics.simulation import containers

RNG = np.random.default_rng(0)
VOLUME = RNG.integers(256, size=(4, 32, 32), dtype=np.uint8)
PHOTO = RNG.integers(256, size=(32, 32, 3), dtype=np.uint8)
OCT, COLOUR = Recipe(32, slices=4), Recipe(32, colour=True)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def pillow(images, kind):
    buffer, (first, *rest) = io.BytesIO(), map(Image.fromarray, images)
    first.save(buffer, kind, **({"save_all": True, "append_images": rest} if rest else {}))
    return buffer.getvalue()


def dicom(pixels, interpretation="MONOCHROME2", bits=8, compression=None):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = OphthalmicTomographyImageStorage
    dataset.PatientName, dataset.ManufacturerModelName = "Secret", "Triton"
    dataset.set_pixel_data(pixels, interpretation, bits)
    if compression:
        dataset.compress(compression)
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def widened(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


VOLUMES = {
    "zip": containers.as_zip(VOLUME, 1),
    "fds": containers.as_fds(VOLUME, PHOTO[..., ::-1], "left"),
    "fda": containers.as_fda(VOLUME, PHOTO[..., ::-1], "left"),
    "TIFF pages": pillow(VOLUME, "TIFF"),
    "16-bit TIFF pages": pillow(widened(VOLUME, 16), "TIFF"),
    "16-bit zip": containers.as_zip(widened(VOLUME, 16), 1),
    "12 bits in 16": containers.as_zip(widened(VOLUME, 12), 1),
    "DICOM": dicom(VOLUME),
    "inverted DICOM": dicom(255 - VOLUME, "MONOCHROME1"),
    "10-bit DICOM": dicom(widened(VOLUME, 10), bits=10),
    "signed DICOM": dicom((widened(VOLUME, 16) - 32768).astype(np.int16), bits=16),
    "RLE DICOM": dicom(VOLUME, compression=RLELossless),
}
PHOTOS = {
    "fds": VOLUMES["fds"],
    "fda": VOLUMES["fda"],
    "PNG with alpha": pillow([np.dstack([PHOTO, PHOTO[..., 0] * 0 + 255])], "PNG"),
    "16-bit PNG": containers.as_png(widened(PHOTO[..., ::-1], 16)),
    "TIFF": pillow([PHOTO], "TIFF"),
    "DICOM": dicom(PHOTO, "RGB"),
}


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "a scan with no suffix"

    def run(content, recipe=OCT):
        path.write_bytes(content)
        return decode_scan(path, recipe)

    return run


@pytest.mark.parametrize("name", VOLUMES)
def test_every_format_gives_the_same_volume(decode, name):
    np.testing.assert_array_equal(decode(VOLUMES[name])[0][..., 0], VOLUME)


@pytest.mark.parametrize("name", PHOTOS)
def test_every_format_gives_the_same_photograph(decode, name):
    np.testing.assert_array_equal(decode(PHOTOS[name], COLOUR)[0][0], PHOTO)


def test_a_jpeg_2000_dicom_decodes(decode):
    dataset = pydicom.dcmread(io.BytesIO(dicom(VOLUME)))
    dataset.PixelData = pydicom.encaps.encapsulate(
        [containers._jpeg2000(image) for image in VOLUME]
    )
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = JPEG2000Lossless
    dataset.save_as(buffer := io.BytesIO())
    np.testing.assert_array_equal(decode(buffer.getvalue())[0][..., 0], VOLUME)


def test_the_source_names_the_device_and_size_but_not_the_patient(decode):
    assert decode(VOLUMES["DICOM"])[1] == "DICOM, Triton, 32 x 32 px, 8-bit"
    assert decode(VOLUMES["fds"])[1] == "FDS, Topcon 3D OCT-1000, 32 x 32 px, 16-bit"


def test_a_white_level_stretches_a_dim_map(decode):
    dim = containers.as_png(VOLUME[0].astype(np.uint16) * 2)
    np.testing.assert_array_equal(decode(dim, Recipe(32, white_level=510))[0].squeeze(), VOLUME[0])


def test_only_the_wanted_slices_of_an_fds_are_read(decode, monkeypatch):
    lengths, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda fd, n, at: lengths.append(n) or pread(fd, n, at))
    pixels, _ = decode(VOLUMES["fds"], Recipe(32, slices=4, max_slices=1))
    np.testing.assert_array_equal(pixels.squeeze(), VOLUME[2])
    assert sum(lengths) < 2 * VOLUME[0].size + 200


@seeded
@given(st.sampled_from(["fds", "fda"]), st.floats(0, 1, exclude_max=True))
def test_a_truncated_topcon_file_is_always_set_aside(decode, name, share):
    with pytest.raises(UnusableScanError):
        decode(VOLUMES[name][: int(share * (len(VOLUMES[name]) - 1))])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["fds", "fda", "zip", "DICOM", "TIFF pages"])
@seeded
@given(data=st.data())
def test_a_damaged_file_is_set_aside_or_gives_the_right_shape(decode, name, data):
    content = bytearray(VOLUMES[name])
    places = st.integers(0, 600) | st.integers(-300, -1) | st.integers(0, len(content) - 1)
    for place, value in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=6)):
        content[place] = value
    recipe = data.draw(st.sampled_from([OCT, COLOUR]))
    with contextlib.suppress(UnusableScanError):
        assert decode(bytes(content), recipe)[0].shape == recipe.shape


def zipped(members):
    with zipfile.ZipFile(
        buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("side", [8_000, 60_000])
def test_an_image_with_too_many_pixels_is_refused_from_its_header(decode, side):
    png = bytearray(containers.as_png(VOLUME[0]))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(UnusableScanError, match="over the limit of 50,000,000 pixels"):
        decode(bytes(png), COLOUR)


def test_archives_past_their_limits_are_refused(decode):
    with pytest.raises(
        UnusableScanError, match="over the limit of 4,096 slices or archive members"
    ):
        decode(zipped({f"{n}.txt": b"" for n in range(5000)}))
    with pytest.raises(UnusableScanError, match="over the limit of 268,435,456 bytes"):
        decode(zipped({"0.png": bytes(2**28 + 1)}))


def test_members_are_never_written_to_their_paths(decode, tmp_path):
    members = {
        f"{tmp_path}/../{tmp_path.name}/{n}.png": containers.as_png(VOLUME[n]) for n in range(4)
    }
    np.testing.assert_array_equal(decode(zipped(members))[0][..., 0], VOLUME)
    assert list(tmp_path.iterdir()) == []
