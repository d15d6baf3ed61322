"""Each test runs in a folder of its own, which holds the models."""

from pathlib import Path

import matplotlib
import pytest
from plants import COOLING, HEATER

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)
    Path("cooling.mo").write_text(COOLING)
    Path("heater.mo").write_text(HEATER)
    return tmp_path
