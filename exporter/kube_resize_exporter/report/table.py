"""Outstanding resizes as text: a line each in a pipe, a few lines each on a screen."""

import os
import sys
from collections.abc import Sequence

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from kube_resize_exporter.durations import format_duration
from kube_resize_exporter.report.explain import Explanation
from kube_resize_exporter.text import printable
from kube_resize_exporter.vocabulary import State

_COLOURS = {
    State.INFEASIBLE: "dark_orange",
    State.DEFERRED: "yellow",
    State.ERROR: "red",
    State.IN_PROGRESS: "blue",
    State.PROPOSED: "magenta",
}
_GUTTER = 2


def print_table(resizes: Sequence[Explanation]) -> None:
    if sys.stdout.isatty() or "COLUMNS" in os.environ:
        _print_for_a_screen(resizes, Console(highlight=False))
    else:
        _print_for_a_pipe(resizes)


def _print_for_a_pipe(resizes: Sequence[Explanation]) -> None:
    rows = [["NAMESPACE", "POD", "WORKLOAD", "NODE", "STATE", "AGE", "CHANGE", "WHY"]]
    for resize in resizes:
        cells = (
            resize.namespace,
            resize.pod,
            f"{resize.workload_type}/{resize.workload}",
            resize.node,
            ",".join(resize.states),
            format_duration(resize.age_seconds),
            ", ".join(resize.changes) or "-",
            f"{resize.why} {resize.next_step} {resize.warning}",
        )
        rows.append([printable(cell) for cell in cells])
    widths = [max(map(len, column)) + _GUTTER for column in zip(*rows, strict=True)]
    for row in rows:
        print("".join(map(str.ljust, row, widths)).rstrip())


def _print_for_a_screen(resizes: Sequence[Explanation], console: Console) -> None:
    """Eight columns would fold names at 80 characters, so the wordy ones share a column."""
    table = Table(box=None, pad_edge=False)
    table.add_column("STATE", no_wrap=True)
    table.add_column("AGE", no_wrap=True)
    table.add_column("RESIZE", overflow="fold")
    for resize in resizes:
        lines = [
            (f"{resize.namespace}/{resize.pod}", "bold"),
            (f"{resize.workload_type}/{resize.workload} on {resize.node}", "dim"),
            (", ".join(resize.changes), "cyan"),
            (resize.why, ""),
            (resize.next_step, "bold"),
            (resize.warning, "yellow"),
        ]
        table.add_row(
            Group(*(Text(state, _COLOURS[state]) for state in resize.states)),
            format_duration(resize.age_seconds),
            Group(*(Text(printable(line), style) for line, style in lines if line), ""),
        )
    console.print(table)
