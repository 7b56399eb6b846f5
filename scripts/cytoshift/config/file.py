"""Reads a config's YAML."""

from pathlib import Path
from typing import Any

import yaml

from cytoshift import limits
from cytoshift.errors import UserError

_LARGEST_BYTES = 2_000_000


class _Loader(yaml.SafeLoader):
    """Keeps values as they were typed, and refuses repeated keys and documents that multiply themselves."""

    def __init__(self, text: bytes, source: str) -> None:
        super().__init__(text)
        self.source = source
        self.depth = 0
        self.values = 0  # so far, with each alias written out
        self.values_within: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self.values
        self.depth += 1
        limits.enforce("levels of nesting in a config", self.depth, self.source, "Is it a cytoshift config?")
        node = super().compose_node(parent, index)
        self.depth -= 1
        if is_alias and node not in self.values_within:
            raise UserError(f"{self.source}: an alias (*) stands inside its own anchor (&). Write the values out.")
        self.values += self.values_within[node] if is_alias else 1
        self.values_within.setdefault(node, self.values - before)
        limits.enforce("values in a config", self.values, self.source, "Do aliases (*) repeat each other?")
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_as_typed(self, node: yaml.ScalarNode) -> Any:
        """YAML reads 010 as 8, 1.10 as 1.1 and no as False. They stay text, which keys that take numbers accept."""
        value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        loses_nothing = str(value).lower() == node.value or node.value.lower().endswith(".inf")
        return value if loses_nothing else node.value

    def construct_as_text(self, node: yaml.ScalarNode) -> str:
        return node.value


for _kind in ("int", "float", "bool"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_as_typed)
for _kind in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.construct_as_text)


def read_config(path: Path) -> dict[str, Any]:
    """The file's keys and values, not yet checked."""
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise UserError(f"{path}: it is far too large for a config. Is it one of the data files?")
        values = _Loader(path.read_bytes(), str(path)).get_single_data()
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"{path}: cannot be opened ({error.strerror}). 'cytoshift init' writes a config.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(
            f"{path}{line}: {error.problem}. Indent with spaces, and put quotes around values that hold : # * or ~."
        ) from None
    except (yaml.YAMLError, ValueError):
        raise UserError(f"{path}: this is not YAML in UTF-8. Save it again as plain text.") from None
    if not isinstance(values, dict):
        raise UserError(f"{path}: it holds no keys. 'cytoshift init' writes a config to start from.")
    return values
