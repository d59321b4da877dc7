"""Outstanding resizes as text: a line each in a pipe, a few lines each on a screen."""

import os
import sys
from collections.abc import Sequence
from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from kube_resize_exporter.durations import format_duration
from kube_resize_exporter.resize.explain import Explanation
from kube_resize_exporter.resize.states import State
from kube_resize_exporter.text import printable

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
    """Seven columns would fold names at 80 characters, so the wordy ones go below the row."""
    heading = [[Text(title, "bold")] for title in ("POD, WORKLOAD, NODE", "STATE", "AGE", "CHANGE")]
    rows = [_columns(resize) for resize in resizes]
    widths = [
        max((cell.cell_len for cells in column for cell in cells), default=0) + _GUTTER
        for column in zip(heading, *rows, strict=True)
    ]
    change_fits = sum(widths) - _GUTTER <= console.width
    shown = len(widths) if change_fits else len(widths) - 1

    def print_row(columns: list[list[Text]]) -> None:
        for cells in zip_longest(*columns[:shown], fillvalue=Text()):
            line = Text()
            for cell, width in zip(cells, widths, strict=False):
                line += cell + " " * (width - cell.cell_len)
            line.rstrip()
            console.print(line, overflow="fold")

    def print_below(text: Text) -> None:
        for line in text.wrap(console, console.width - _GUTTER, overflow="fold") if text else ():
            line.rstrip()
            console.print(Text(" " * _GUTTER) + line)

    print_row(heading)
    for resize, columns in zip(resizes, rows, strict=True):
        console.print()
        print_row(columns)
        if not change_fits:
            print_below(Text(", ").join(columns[-1]))
        print_below(Text(printable(resize.why)))
        print_below(Text(printable(resize.next_step), "bold"))
        print_below(Text(resize.warning, "yellow"))


def _columns(resize: Explanation) -> list[list[Text]]:
    owner = f"  {resize.workload_type}/{resize.workload} on {resize.node}"
    return [
        [
            Text(printable(f"{resize.namespace}/{resize.pod}"), "bold"),
            Text(printable(owner), "dim"),
        ],
        [Text(state, _COLOURS[state]) for state in resize.states],
        [Text(format_duration(resize.age_seconds))],
        [Text(printable(change), "cyan") for change in resize.changes],
    ]
