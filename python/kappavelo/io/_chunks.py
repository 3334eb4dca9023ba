"""Where a store's large matrices lie, and how they are cut."""

from typing import Any

# A group's name, and an element's within it.
type Place = tuple[str, str]

CHUNK_VALUES, CHUNK_COLUMNS = 2**19, 256


def group_named(root: Any, name: str) -> Any:
    return root if name == "/" else root[name]
