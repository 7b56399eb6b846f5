"""Reads a config's YAML."""

from pathlib import Path
from typing import Any

import yaml

from cytoshift.errors import UserError


class _NoRepeatedKeys(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} stands twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_config(path: Path) -> dict[str, Any]:
    """The file's keys and values, not yet checked."""
    try:
        values = yaml.load(path.read_bytes(), _NoRepeatedKeys)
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
