import re
from pathlib import Path

from docs import write_reference

ROOT = Path(__file__).parents[1]


def test_the_reference_page_is_current():
    assert write_reference.PAGE.read_text(encoding="utf-8") == write_reference.page()


def test_every_view_is_documented():
    scripts = " ".join(path.read_text() for path in ROOT.glob("sql/*.sql"))
    views = re.findall(r"add_current_view\('(.+?)'", scripts)
    assert len(views) > 10
    assert [view for view in views if view not in (ROOT / "docs/results.md").read_text()] == []
