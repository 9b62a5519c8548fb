"""A digest of all the code that a module can reach, found without importing it."""

import ast
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from oculomics.runtime.digests import digest_value
from oculomics.storage.local import digest_file

PACKAGE = Path(__file__).parents[1]

# Looking these up in the installed files' lists would take a second in every task.
DISTRIBUTIONS = {
    "PIL": ("pillow",),
    "cv2": ("opencv-python-headless",),
    "kornia_rs": ("kornia-rs",),
    "psycopg2": ("psycopg2-binary", "psycopg2"),
    "sklearn": ("scikit-learn",),
    "xgboost": ("xgboost-cpu", "xgboost"),
    "yaml": ("pyyaml",),
}
CARRIERS = {"boto3", "botocore"}
"""These only move bytes, so upgrading them must not make anything run again."""


@cache
def code_digest(module: str, package: Path = PACKAGE) -> str:
    """Covers the package's modules, and the data files beside them."""
    files = sorted(reachable(module, package)[0])
    return digest_value({path.relative_to(package).as_posix(): digest_file(path) for path in files})


@cache
def library_versions(module: str) -> dict[str, list[str]]:
    """Of the libraries that a module can import."""
    return {name: installed_versions(name) for name in sorted(reachable(module)[1] - CARRIERS)}


def reachable(module: str, package: Path = PACKAGE) -> tuple[set[Path], set[str]]:
    """The package's files and the libraries that `module` can import, late imports included."""
    files: set[Path] = set()
    libraries: set[str] = set()
    pending = [module]
    while pending:
        top, *rest = pending.pop().split(".")
        if top != package.name:
            libraries.add(top)
            continue
        path = package.joinpath(*rest)
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        if path.is_file() and path not in files:
            files.add(path)
            pending += _imports(path)
    for folder in {path.parent for path in files}:
        files.update(path for path in folder.glob("[!._]*.*") if path.suffix != ".py")
    return files, libraries - sys.stdlib_module_names


@cache
def installed_versions(library: str) -> list[str]:
    """Versions of the installed distributions that provide an importable name."""
    return [
        distribution.version
        for name in DISTRIBUTIONS.get(library, (library,))
        for distribution in metadata.distributions(name=name)
    ][:1]


@cache
def _imports(path: Path) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
