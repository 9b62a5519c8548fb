import pytest

from oculomics.errors import BadInputError
from oculomics.runtime.workspace import Workspace
from oculomics.studies.risk.versions.manifest import Manifest
from oculomics.studies.risk.versions.shelf import Shelf, digests_under

FILES = {"net/0": b"first", "net/1": b"second", "fusion.json": b"{}"}


class CrashError(Exception):
    pass


@pytest.fixture(params=["folder", "bucket"])
def shelf(request, tmp_path):
    root = request.getfixturevalue("bucket") if request.param == "bucket" else tmp_path / "state"
    return Shelf(Workspace(root).open(), "risk")


@pytest.fixture
def parts(tmp_path):
    (tmp_path / "net").mkdir()
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    return {name: tmp_path / name for name in ("net", "fusion.json")}


@pytest.fixture
def manifest(parts):
    release = {"study": "risk", "release_id": "r", "cohort": "c", "simulated": False}
    empty = {"ledger": [], "definition": {}, "settings": {}, "arms": {}}
    return Manifest(**release, **empty, files=digests_under(parts)).named()


@pytest.mark.parametrize("writes", range(len(FILES) + 2))
def test_a_crash_at_any_write_leaves_no_version(shelf, parts, manifest, writes, monkeypatch):
    kind, allowed = type(shelf.versions), iter(range(writes))

    def counted(method):
        def call(place, *arguments, **options):
            if "/versions/" in str(place) and next(allowed, None) is None:
                raise CrashError
            method(place, *arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in "put", "write":
            patch.setattr(kind, name, counted(getattr(kind, name)))
        with pytest.raises(CrashError):
            shelf.add(manifest, parts, "card")
    assert shelf.names() == []
    shelf.add(manifest, parts, "card")
    assert shelf.names() == [manifest.name]
    assert (shelf.open(manifest.name).fetch("net") / "1").read_bytes() == b"second"


@pytest.mark.parametrize(("name", "content"), [("0", b"other"), ("1", None), ("2", b"stray")])
def test_a_changed_lost_or_stray_file_is_refused_until_the_version_is_added_again(
    shelf, parts, manifest, name, content
):
    shelf.add(manifest, parts, "card")
    version = shelf.open(manifest.name)
    file = version.folder / "net" / name
    file.write(content) if content else file.remove()
    with pytest.raises(BadInputError, match=f"damaged: net/{name}"):
        version.fetch("net")
    shelf.add(manifest, parts, "card")
    assert sorted(path.name for path in version.fetch("net").iterdir()) == ["0", "1"]
