"""The restricted copy of the report, which shows participants' images."""

import base64
import mimetypes
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from oculomics.report.page import Figure, Page, Section
from oculomics.studies.embeddings.report.models import title

RESTRICTED = (
    "This copy shows participants' images, and must stay inside the secure environment. The "
    "folders beside it have a picture for every embedding."
)
STRIP = (
    "A person's image whose value is near the mean; where the embedding looks, by Grad-CAM and "
    "Layer-CAM; the image at 4 SD below and above; and what changes."
)


def with_pictures(page: Page, folders: Mapping[str, Path]) -> Page:
    """Without the notice, so that it can never be exported."""
    rebuilt = {title(name): folder / "reconstructions.png" for name, folder in folders.items()}
    strips = {file.stem: file for folder in folders.values() for file in folder.glob("*.jpg")}

    def illustrated(section: Section) -> Section:
        file = strips.get(section.anchor) if section.anchor else rebuilt.get(section.title)
        if not file:
            return section
        caption = STRIP if section.anchor else "Test images, and their reconstructions."
        content = base64.b64encode(file.read_bytes()).decode()
        figure = Figure(
            f"data:{mimetypes.guess_type(file)[0]};base64,{content}", caption, wide=True
        )
        return replace(section, figures=[figure, *section.figures])

    sections = list(map(illustrated, page.sections))
    return Page(f"{page.title} (restricted)", page.findings, [RESTRICTED, *page.warnings], sections)
