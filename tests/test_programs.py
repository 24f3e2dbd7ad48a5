"""`make test` stops before any test when a program has to be installed."""

import pytest

from tests.support.programs import main


def test_one_line_names_the_missing_programs_and_their_packages(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    line = r"^make test: missing chromium, promtool, .*apt-get install chromium .*victoria-metrics.*$"
    with pytest.raises(SystemExit, match=line):
        main("test")
    assert list(tmp_path.iterdir()) == []
