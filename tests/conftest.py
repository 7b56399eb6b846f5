import os
import signal
from pathlib import Path

import pytest

# Tests run side by side, so threads within one would only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data in ../shared/data are absent")
    return SHARED / "data"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_works():
    """A shell's background job ignores it, and so would the runs that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
