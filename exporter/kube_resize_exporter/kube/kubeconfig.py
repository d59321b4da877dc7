"""Finds and merges kubeconfig files as kubectl does, and picks one context out of them.

The client library's own merger puts whole user entries, tokens included, in its error messages.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from kube_resize_exporter.errors import UserError

_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_ACCOUNT_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")

Entry = dict[str, Any]


@dataclass(frozen=True, repr=False)
class Context:
    name: str
    cluster: Entry
    user: Entry


def find_kubeconfigs(explicit: Path | None, context: str | None) -> list[Path]:
    """The files to read, or none to use the pod's service account."""
    if explicit:
        return [explicit.expanduser()]
    if listed := os.environ.get("KUBECONFIG"):
        paths = [Path(part).expanduser() for part in listed.split(os.pathsep) if part]
        if found := [path for path in paths if _is_there(path)]:
            return found
        raise UserError(f"no kubeconfig: KUBECONFIG names {listed}, which does not exist")
    default = Path.home() / ".kube" / "config"
    in_a_pod = os.environ.get("KUBERNETES_SERVICE_HOST") and not context
    # A development pod may have a kubeconfig instead of a token.
    if _is_there(default) and not (in_a_pod and _is_there(_ACCOUNT_TOKEN)):
        return [default]
    if in_a_pod:
        return []
    raise UserError(
        f"no kubeconfig: {default} does not exist and this is not a pod; "
        "pass --kubeconfig, or try `resize-exporter demo`"
    )


def read_context(paths: list[Path], name: str | None) -> Context:
    files = {path: _read(path) for path in paths}
    where = f"kubeconfig {', '.join(map(str, paths))}"
    contexts, clusters, users = (_merge(files, kind) for kind in ("context", "cluster", "user"))
    for config in files.values():
        name = name or str(config.get("current-context") or "")
    if name not in contexts:
        problem = f"has no context {name!r}" if name else "sets no current-context"
        raise UserError(f"{where} {problem}; --context can be: {', '.join(contexts) or 'nothing'}")
    cluster, user = (str(contexts[name].get(part) or "") for part in ("cluster", "user"))
    if not str(clusters.get(cluster, {}).get("server")).startswith(("https://", "http://")):
        raise UserError(f"{where} gives no http or https server for cluster {cluster!r}")
    if user and user not in users:
        raise UserError(f"{where} has no user {user!r}")
    return Context(name, clusters[cluster], users.get(user, {}))


def _is_there(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists() raises in a directory that we may not enter.


def _read(path: Path) -> Entry:
    try:
        raw = path.read_bytes()
        config = yaml.safe_load(raw.decode(json.detect_encoding(raw))) or {}
    except OSError as error:
        raise UserError(f"cannot read kubeconfig {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a credential.
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"kubeconfig {path} is not valid YAML{line}") from None
    if not isinstance(config, dict):
        raise UserError(f"{path} is not a kubeconfig")
    return config


def _merge(files: dict[Path, Entry], kind: str) -> dict[str, Entry]:
    """The entries of one kind by name. The first file that has a name wins."""
    merged: dict[str, Entry] = {}
    for path, config in files.items():
        try:
            for named in config.get(f"{kind}s") or ():
                merged.setdefault(str(named["name"]), _anchor(named.get(kind) or {}, path.parent))
        except (TypeError, KeyError, AttributeError):
            raise UserError(f"kubeconfig {path} has a malformed entry under {kind}s") from None
    return merged


def _anchor(entry: Entry, directory: Path) -> Entry:
    """Paths in a kubeconfig are relative to the file that holds them."""
    entry = {field: value for field, value in entry.items() if value not in (None, "")}
    entry |= {field: str(directory / entry[field]) for field in _PATH_FIELDS if field in entry}
    if "exec" in entry and os.sep in entry["exec"]["command"]:
        command = directory.absolute() / entry["exec"]["command"]
        entry["exec"] = {**entry["exec"], "command": str(command)}
    return entry
