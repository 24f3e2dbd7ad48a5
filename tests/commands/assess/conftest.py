import time
from types import SimpleNamespace

import pytest

from extender.adapters.sources import prometheus_api


@pytest.fixture
def waits(monkeypatch):
    """Those between retries, which are noted and not sat out."""
    noted = []
    monkeypatch.setattr(prometheus_api, "time", SimpleNamespace(monotonic=time.monotonic, sleep=noted.append))
    return noted
