import shutil

import pytest
from helpers import ROOT


@pytest.fixture(autouse=True)
def _rovers(tmp_path):
    shutil.copy(ROOT / "tests/data/rovers.py", tmp_path)
