"""The YAML files that users edit, read into typed models."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from oculomics.errors import BadInputError

MAX_BYTES = 250_000
MAX_ALIASES = 20
"""A few dozen nested aliases could stand for billions of values."""

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
"""Safe as a folder name and as an Airflow id."""


class Document(BaseModel):
    """A user's file, or a section of one. An unknown key is refused, as it is probably a typo."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


D = TypeVar("D", bound=Document)


class _Loader(yaml.SafeLoader):
    """Refuses repeated keys, and keeps as text what a number would change, like the code 010."""

    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > MAX_ALIASES:
            raise yaml.YAMLError(f"it is over the limit of {MAX_ALIASES} aliases")
        return super().compose_node(parent, index)

    def construct_number(self, node: yaml.ScalarNode) -> object:
        number = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        return number if str(number) == node.value or "e" in node.value else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(str(key.value) for key, _ in node.value)
        if repeated := [key for key, count in keys.items() if count > 1]:
            problem = f"{', '.join(repeated)} is set twice"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_document(path: Path, model: type[D], name: object = None) -> D:
    """Read and check one file, naming every faulty key at once. `name` is a copy's original."""
    name = name or path
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInputError(f"{name} is over the limit of {MAX_BYTES:,} bytes for a YAML file.")
        with path.open("rb") as file:
            return model.model_validate(yaml.load(file, _Loader))
    except OSError as error:
        raise BadInputError(
            f"Cannot read {name}: {error.strerror}. `oculomics init FOLDER` writes this file."
        ) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInputError(f"{name} is not valid YAML: {error}") from None
    except ValidationError as error:
        faults = [
            f"  {'.'.join(map(str, fault['loc'])) or 'the file'}: "
            + (
                "no such setting; check its spelling"
                if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
                else fault["msg"]
            )
            for fault in error.errors()
        ]
        raise BadInputError("\n".join([f"Correct these in {name}:", *faults])) from None


class _Dumper(yaml.SafeDumper):
    def represent_list(self, data: Any) -> yaml.SequenceNode:
        flat = not any(isinstance(item, dict) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=flat)


_Dumper.add_representer(list, _Dumper.represent_list)


def to_yaml(document: Document) -> str:
    """Every setting spelled out, defaults included, so that the file is a full record."""
    return yaml.dump(document.model_dump(mode="json"), Dumper=_Dumper, sort_keys=False, width=100)


def to_name(text: str) -> str:
    """The nearest valid `Name`."""
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("._-")[:80] or "release"
