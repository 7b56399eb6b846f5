"""Where the shipped files and the user's cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent
# A wheel holds stan/, workflow/, config/ and envs/ under share/; a checkout holds them at its root.
SHIPPED = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parents[1]


def cache_folder() -> Path:
    return Path(os.environ.get("CYTOSHIFT_CACHE") or user_cache_path("cytoshift")).expanduser().absolute()
