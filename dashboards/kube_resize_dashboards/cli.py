"""The `resize-dashboards` command."""

import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from kube_resize_dashboards import files
from kube_resize_dashboards.queries import (
    NODE_AGENT_SELECTOR,
    OWNER_KEY,
    OWNER_KEY_SYNTAX,
    PanelQueries,
)
from kube_resize_dashboards.tenant import TenantQueries
from kube_resize_exporter.metrics import catalogue, promql

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.command()
def write_dashboards(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write them. It is created if need be.")
    ],
    job_selector: Annotated[
        str, typer.Option(metavar="MATCHERS", help="Selects the exporter's series.")
    ] = promql.JOB_SELECTOR,
    apiserver_selector: Annotated[
        str, typer.Option(metavar="MATCHERS", help="Selects the API server's series.")
    ] = promql.APISERVER_SELECTOR,
    node_agent_selector: Annotated[
        str, typer.Option(metavar="MATCHERS", help="Selects the node agent's series.")
    ] = NODE_AGENT_SELECTOR,
    cluster_label: Annotated[
        str, typer.Option(metavar="NAME", help="The label that tells clusters apart.")
    ] = promql.CLUSTER_LABEL,
    owner_label: Annotated[
        str, typer.Option(metavar="KEY", help="The pod or namespace label that names a team.")
    ] = OWNER_KEY,
    tenant: Annotated[
        bool,
        typer.Option("--tenant", help="Write the set for a data source that forces a namespace."),
    ] = False,
) -> None:
    """Write the Grafana dashboards for kube-resize-exporter, one JSON file each."""
    queries = (TenantQueries if tenant else PanelQueries)(
        job_selector=_checked("--job-selector", job_selector, promql.JOB_SELECTOR_SYNTAX),
        apiserver_selector=_checked("--apiserver-selector", apiserver_selector),
        node_agent_selector=_checked("--node-agent-selector", node_agent_selector),
        cluster_label=_checked("--cluster-label", cluster_label, promql.CLUSTER_LABEL_SYNTAX),
        owner_label=catalogue.label_name(_checked("--owner-label", owner_label, OWNER_KEY_SYNTAX)),
    )
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in files.render(queries).items():
            (out / name).write_text(text, encoding="utf-8")
    except OSError as error:
        _fail(f"--out: cannot write to {str(out)!r}: {error.strerror}")


def _checked(flag: str, text: str, syntax: promql.Syntax = promql.SELECTOR_SYNTAX) -> str:
    if problem := syntax.problem(text):
        _fail(f"{flag}: {problem}")
    # Grafana reads a variable's query with a pattern that stops at the end of a line.
    return text.replace("\n", " ").strip()


def _fail(message: str) -> NoReturn:
    print(f"resize-dashboards: {message}", file=sys.stderr)
    sys.exit(2)


def main() -> None:
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message())
