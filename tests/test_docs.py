import re
from pathlib import Path

import numpy as np

from docs import write_reference
from tests.genotypes import draw_calls, write_genotypes, write_people

ROOT = Path(__file__).parents[1]


def test_the_reference_page_is_current():
    assert write_reference.PAGE.read_text(encoding="utf-8") == write_reference.page()


def test_every_view_is_documented():
    scripts = " ".join(path.read_text() for path in ROOT.glob("sql/*.sql"))
    views = re.findall(r"add_current_view\('(.+?)'", scripts)
    assert len(views) > 10
    assert [view for view in views if view not in (ROOT / "docs/results.md").read_text()] == []


def test_the_genetics_pages_python_example_runs(tmp_path, monkeypatch):
    rng, names = np.random.default_rng(0), {}
    calls = draw_calls(rng, 200, 500)
    write_genotypes(tmp_path / "cohort", calls, 2)
    write_people(tmp_path / "traits.tsv", {"height": 170 + calls[3] + rng.normal(size=500)})
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall("```python(.*?)```", (ROOT / "docs/genetics.md").read_text(), re.S)
    exec(example, names)
    assert names["statistics"]["height:beta"].idxmax() == 3
    assert np.corrcoef(names["scores"]["height"], calls[3])[0, 1] > 0.4
