"""Reads a YAML or JSON file, however an editor saved it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml


class SettingsError(Exception):
    """Something that the user can put right, said in one line."""


def read(path: Path) -> object:
    try:
        raw = path.read_bytes()
        return _parse(raw.decode(json.detect_encoding(raw)))
    except OSError as error:
        raise SettingsError(error.strerror) from error
    except UnicodeDecodeError as error:
        raise SettingsError("not text in UTF-8 or UTF-16") from error
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise SettingsError(line + problem) from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(str(error).partition("\n")[0]) from error


def _parse(text: str) -> object:
    # JSON is nearly YAML, but PyYAML refuses its tabs and splits its surrogate pairs.
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError:
        return yaml.load(text, _Loader)


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _without_repeats((str(key.value), value) for key, value in node.value)
        return node


def _without_repeats(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    """Both parsers would keep the last value, and drop the user's other one in silence."""
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise SettingsError(f"`{key}` is given twice")
        mapping[key] = value
    return mapping
