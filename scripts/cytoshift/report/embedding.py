"""What the page carries inside it: data, and the browser libraries that Python packages ship."""

import base64
import json
from importlib.util import find_spec
from pathlib import Path

from isal import isal_zlib


def packed(content: bytes) -> str:
    """Compressed, as text that is safe anywhere in a page. `unpack` in the page's script undoes it."""
    return base64.b64encode(isal_zlib.compress(content, 2)).decode()


def packed_json(value: object) -> str:
    return packed(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def shipped_file(package: str, path: str) -> bytes:
    """Read without importing the package, which would be slow."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(package)
    return (Path(spec.origin).parent / path).read_bytes()
