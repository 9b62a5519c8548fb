"""A node's key: a hash of everything that can change its result."""

import json
from collections.abc import Mapping
from functools import cache

from pydantic_core import to_jsonable_python

from oculomics.programs import Program
from oculomics.runtime.code import code_digest, library_versions
from oculomics.runtime.digests import digest_value
from oculomics.runtime.plan import Node, resolve
from oculomics.runtime.step import Source, Step
from oculomics.runtime.store import Manifest
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location


def basis_of(
    node: Node, upstream: Mapping[str, Manifest], sources: Mapping[str, object], toolchain: object
) -> dict[str, str]:
    """A digest of each thing that can change a node's result, by the words for it."""
    inputs = resolve(node.inputs, lambda ref: upstream[ref.node].outputs[ref.output].digest)
    parts = {
        "the code": [node.step.name, code_digest(node.step.function.__module__)],
        "a library or program": toolchain,
    }
    for kind, named in (
        ("setting", to_jsonable_python(node.settings)),
        ("input", inputs | {**sources}),
    ):
        parts |= {f"the {kind} `{name}`": value for name, value in named.items()}
    return {name: digest_value(value) for name, value in parts.items()}


def key_of(
    node: Node, upstream: Mapping[str, Manifest], sources: Mapping[str, object], toolchain: object
) -> str:
    """One digest of all of those."""
    return digest_value(basis_of(node, upstream, sources, toolchain))


def fingerprints(sources: Mapping[str, Source]) -> dict[str, object]:
    """Each source's fingerprint, by parameter name."""
    return {name: source.fingerprint() for name, source in sources.items()}


def toolchain_here(step: Step) -> object:
    """The versions of the libraries and programs that a step would use on this machine."""
    return [library_versions(step.function.__module__), list(map(_version, step.programs))]


def report_toolchain(step: Step, image: str, workspace: Workspace) -> None:
    """From inside an image, say what it holds. A scheduler has no other way to find a key."""
    _report(step, image, workspace).write(json.dumps(toolchain_here(step)).encode())


def toolchain_in(step: Step, image: str, workspace: Workspace) -> object:
    """What an image last reported for this step and this code, or None."""
    return json.loads(_report(step, image, workspace).read() or "null")


def _report(step: Step, image: str, workspace: Workspace) -> Location:
    programs = [program.name for program in step.programs]
    return workspace.toolchains / digest_value(
        [image, code_digest(step.function.__module__), programs]
    )


@cache
def _version(program: Program) -> str:
    return program.version()
