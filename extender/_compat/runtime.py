"""Of the runtime."""

from pathlib import Path

from extender.runtime.config_file import _parse_yaml, _read


def read_yaml(path: Path) -> object:
    return _parse_yaml(path, _read(path))
