import pytest

from oculomics.runtime.code import PACKAGE, code_digest, installed_versions, reachable

FILES = {
    "__init__.py": "",
    "steps.py": "def step():\n    from demo.methods import late\n",
    "methods/__init__.py": "",
    "methods/late.py": "import numpy\n",
    "methods/table.yaml": "a: 1\n",
    "unused.py": "",
}


def digest(folder, changed=None):
    for name, text in FILES.items():
        path = folder / "demo" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "# changed" * (name == changed))
    return code_digest("demo.steps", folder / "demo")


@pytest.mark.parametrize(
    ("changed", "matters"),
    [("methods/late.py", True), ("methods/table.yaml", True), ("unused.py", False)],
)
def test_a_key_covers_late_imports_and_their_data(tmp_path, changed, matters):
    assert (digest(tmp_path / "a") != digest(tmp_path / "b", changed)) == matters


def test_the_gwas_and_the_network_do_not_share_each_others_code():
    genetics, libraries = reachable("oculomics.studies.risk.steps.genetics")
    imaging, _ = reachable("oculomics.studies.risk.steps.imaging")
    assert PACKAGE / "genetics/ldpred.py" in genetics - imaging
    assert PACKAGE / "training/trainer.py" in imaging - genetics
    assert "torch" not in libraries


def test_every_library_that_a_step_imports_has_a_version():
    _, libraries = reachable("oculomics.studies.loading")
    assert {"torch", "cv2", "xgboost"} <= libraries
    assert [name for name in libraries if not installed_versions(name)] == []
