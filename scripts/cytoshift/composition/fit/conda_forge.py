"""Installs a package from conda-forge, or from the mirror that conda's own settings name."""

import asyncio
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

_CHANNEL = "conda-forge"


def install(requirement: str, prefix: Path) -> None:
    import rattler

    downloads = prefix.with_name(f"{prefix.name}-downloads")

    async def solve_and_install() -> None:
        records = await rattler.solve(
            [channel()],
            [requirement],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    try:
        with ThreadPoolExecutor(1) as own_thread:  # a notebook's thread already runs an event loop
            own_thread.submit(asyncio.run, solve_and_install()).result()
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def channel() -> str:
    settings = _conda_settings()
    for mirror in settings.get("mirrored_channels", {}).get(_CHANNEL, []):
        return mirror
    for listed in settings.get("channels", []):
        if listed.rstrip("/").endswith(f"/{_CHANNEL}"):
            return listed
    server = settings.get("custom_channels", {}).get(_CHANNEL) or settings.get("channel_alias")
    return f"{server.rstrip('/')}/{_CHANNEL}" if server else _CHANNEL


def _conda_settings() -> dict[str, Any]:
    """From conda's files in its own order, the last of which wins."""
    files = ["/etc/conda/.condarc", "$CONDA_ROOT/.condarc", "~/.config/conda/.condarc", "~/.conda/.condarc"]
    files += ["~/.condarc", "$CONDA_PREFIX/.condarc", "$CONDARC"]
    settings: dict[str, Any] = {}
    for name in files:
        path = Path(os.path.expandvars(name)).expanduser()
        if path.is_file():
            settings |= yaml.safe_load(os.path.expandvars(path.read_text())) or {}
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        settings["channel_alias"] = alias
    return {key: value for key, value in settings.items() if value}
