import io
import logging
import os
import sys
from subprocess import CompletedProcess
from unittest import mock

import pytest

from kube_resize_exporter.cli import main
from tests.support.exporter import isolated_env


@pytest.fixture
def run(capfd):
    """Runs the command line in this process, which spares each test Python's start-up."""

    def run(*arguments, stdin=b"", **env):
        with (
            mock.patch.object(sys, "argv", ["resize-exporter", *map(str, arguments)]),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))),
            mock.patch.dict(os.environ, isolated_env(**env), clear=True),
            mock.patch.object(logging.root, "handlers", []),
            pytest.raises(SystemExit) as exit,
        ):
            main()
        logging.getLogger("kube_resize_exporter").setLevel(logging.NOTSET)
        return CompletedProcess(arguments, exit.value.code or 0, *capfd.readouterr())

    return run
