import hashlib
import io

import numpy as np
import pytest
from botocore.response import StreamingBody
from PIL import Image

from oculomics.errors import RunError, SetupError
from oculomics.imaging.cache import stored_order
from oculomics.imaging.classifying import fit_network, predict
from oculomics.imaging.decode import decode_scan
from oculomics.imaging.ingest import summarise
from oculomics.imaging.options import Recipe
from oculomics.imaging.scorer import Scorer
from oculomics.storage.connection import connect
from oculomics.studies.intake.steps.scans import CACHE_VERSION
from oculomics.studies.risk.propose import QUICK_NETWORK
from tests.scans import CPU, cached, fresh, labelled, noise


@pytest.fixture
def requests(bucket):
    """The list of the reads that reach the bucket named `scans`."""
    made = []
    connect().create_bucket(Bucket="scans")
    connect().meta.events.register("before-call.s3.GetObject", lambda **_: made.append(1))
    return made


@pytest.mark.parametrize("slices", [1, 2, 7, 49, 128])
def test_any_run_of_stored_slices_is_spread_through_the_scan(slices):
    order = stored_order(slices)
    assert sorted(order) == list(range(slices))
    for start in range(slices - 7):
        run = np.sort(order[start : start + 8])
        assert np.diff(run, append=run[0] + slices).max() <= slices / 5


def test_training_from_s3_equals_that_from_disk_with_one_request_for_a_scan(tmp_path, requests):
    is_case, results = np.arange(40) % 3 == 0, []
    for location in tmp_path, "s3://scans/a/b":
        scans = cached(location, noise(40, 16))
        fit_network(network := fresh(scans), labelled(scans, is_case, epochs=1), CPU)
        results.append(predict(network, scans, CPU))
    np.testing.assert_array_equal(*results)
    scaling, fitting, validating, predicting = 24, 24, 8, 40
    assert len(requests) == scaling + fitting + validating + predicting
    assert len(scans.cache.storage.names()) == 40


def test_the_published_recipe_fetches_eight_slices_with_each_request(tmp_path, requests):
    everyone, results = np.ones(20, bool), []
    for name, location in ("a", tmp_path), ("b", "s3://scans"):
        scans = cached(location, noise(20, 9))
        scorer = Scorer(tmp_path / name, QUICK_NETWORK, scans.cache.recipe, per_slice=True)
        (progress := tmp_path / f"{name} so far").mkdir()
        scorer.fit(labelled(scans, np.arange(20) % 3 == 0, epochs=2), None, progress)
        results += scorer.predict(scans, [everyone], 64, tmp_path)
    np.testing.assert_array_equal(*results)
    assert len(requests) == 2 * 2 * 20


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_scan_that_is_cut_short_is_never_read(tmp_path, requests, is_remote):
    scans = cached("s3://scans" if is_remote else tmp_path, noise(2, 2))
    scans.cache.storage.read_parts([("00/0001.scan", 0, memoryview(start := bytearray(6000)))])
    (scans.cache.storage / "00/0001.scan").write(bytes(start))
    assert list(scans.cache.summaries(["0000", "0001", "absent"])) == ["0000"]
    with pytest.raises(RunError, match="missing or cut short"):
        scans.read(np.arange(2), np.zeros(2, int), 1)


def test_an_answer_that_breaks_off_is_asked_for_again(requests):
    def cut_short(parsed, **_):
        if len(requests) < 3:
            parsed["Body"] = StreamingBody(io.BytesIO(b"x"), 1024)

    scans = cached("s3://scans", noise(1, 1))
    connect().meta.events.register("after-call.s3.GetObject", cut_short)
    np.testing.assert_array_equal(scans.read(np.arange(1), np.arange(1), 1)[0], noise(1, 1)[0])
    assert len(requests) == 3


def test_a_missing_bucket_is_named(requests):
    with pytest.raises(SetupError, match=r"s3://absent \(NoSuchBucket\)"):
        cached("s3://absent", noise(1, 1))


def test_cached_bytes_change_only_with_the_caches_version(tmp_path):
    pages = [Image.fromarray(page[:, :64, 0]) for page in noise(1, 5, size=128)[0]]
    pages[0].save(tmp_path / "scan.tif", save_all=True, append_images=pages[1:])
    pixels, source = decode_scan(tmp_path / "scan.tif", Recipe(32, slices=5))
    cached(tmp_path, pixels[None]).cache.put("0000", pixels, summarise(pixels, source))
    digest = hashlib.sha256((tmp_path / "00/0000.scan").read_bytes()[4096:]).hexdigest()
    assert (CACHE_VERSION, digest[:12]) == (1, "ee72cc630039")
