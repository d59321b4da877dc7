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
    # JSON is nearly YAML, but PyYAML refuses its tabs.
    try:
        return json.loads(text, object_pairs_hook=_json_object)
    except json.JSONDecodeError:
        return yaml.load(text, _Loader)


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    _refuse_repeats(key for key, _ in pairs)
    return dict(pairs)


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        _refuse_repeats(str(key.value) for key, _ in node.value)
        return node


def _refuse_repeats(keys: Iterable[str]) -> None:
    """Both parsers would keep the last value, and drop the user's other one in silence."""
    seen = set()
    for key in keys:
        if key in seen:
            raise SettingsError(f"`{key}` is given twice")
        seen.add(key)
