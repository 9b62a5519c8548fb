import os

import pytest

from oculomics.errors import SetupError
from oculomics.release.landing import landings
from oculomics.runtime.digests import DigestMemo
from oculomics.storage import Local


@pytest.mark.parametrize("kind", ["tmp_path", "bucket"])
def test_a_release_keeps_its_id_until_its_description_changes(request, kind):
    root = request.getfixturevalue(kind)
    root = Local(root) if kind == "tmp_path" else root
    for name in "a", "2027/b", "a/copy":
        (root / name / "release.yaml").write(b"same")
    (root / "arriving/participants.csv").write(b"")

    def ids():
        return {
            landing.file: landing.id
            for landing in landings(root, DigestMemo(root / "memo").of_files)
        }

    first = ids()
    assert set(first) == {str(root / name / "release.yaml") for name in ("a", "2027/b")}
    assert len(set(first.values())) == 2
    (root / "a/release.yaml").write(b"same")
    assert ids() == first
    (root / "a/release.yaml").write(b"mended")
    assert len({*ids().values(), *first.values()}) == 3


def test_releases_come_oldest_first_and_an_absent_folder_is_an_error(tmp_path):
    digests = DigestMemo(Local(tmp_path / "memo")).of_files
    for name, time in ("a", 2), ("b", 1):
        Local(file := tmp_path / name / "release.yaml").write(b"")
        os.utime(file, (time, time))
    assert [landing.modified for landing in landings(Local(tmp_path), digests)] == [1, 2]
    with pytest.raises(SetupError, match="Mount it"):
        landings(Local(tmp_path / "absent"), digests)
