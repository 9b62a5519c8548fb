"""Bounds on a setting, which pydantic enforces without the setting's module importing anything."""

from collections.abc import Callable
from typing import Annotated, Any


class Limits:
    """For `Annotated`. The names are pydantic's: `ge`, `gt`, `le`, `lt` and `min_length`."""

    def __init__(self, **bounds: float) -> None:
        self.bounds = bounds

    def __get_pydantic_core_schema__(
        self, kind: Any, schema_of: Callable[[Any], dict[str, Any]]
    ) -> dict[str, Any]:
        return schema_of(kind) | self.bounds


Positive = Annotated[int, Limits(gt=0)]
