import json
import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
IN_CI = os.environ.get("CI", "").lower() in ("1", "true")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and recorded answers beside the checkout."""
    if not SHARED.is_dir():
        (pytest.fail if IN_CI else pytest.skip)("needs the folder ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    """Read the recorded answers in a .jsonl file."""
    return lambda name: [json.loads(line) for line in (shared / "reference" / name).read_text().splitlines()]
