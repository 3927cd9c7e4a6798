"""A pytest plugin for Linux: fork each Jupyter kernel from a Python that has imported torchvision.

That import takes longer than most of what a test then asks of its kernel. The waiting Python has
imported nothing of the course, nor any library that takes settings from a test's variables, so a
kernel starts as empty as ever.
"""

import gc
import importlib
import json
import multiprocessing.process
import os
import runpy
import signal
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

import psutil
from jupyter_client import launch_kernel
from jupyter_client.provisioning import local_provisioner

PRELOADED = ["torchvision", "pandas", "ipykernel.kernelapp"]
ORDINARY_KERNEL = [sys.executable, "-m", "ipykernel_launcher"]


class ForkedKernel(psutil.Process):
    """As much of a `Popen` as Jupyter uses."""

    stdin = None
    stdout = None
    stderr = None

    def poll(self) -> int | None:
        return None if self.is_running() else 0


def _python_settings(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.startswith("PYTHON")}


SETTINGS_AT_START = dict(os.environ)


@cache
def _server() -> subprocess.Popen[str]:
    """It ends when this process does, which closes its input."""
    command = [sys.executable, __file__]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=SETTINGS_AT_START)


def launch(command: list[str], **options: Any) -> Any:
    """Start a kernel: by a fork, unless it needs a Python that was started differently."""
    variables = options.get("env") or dict(os.environ)
    is_same_python = _python_settings(variables) == _python_settings(SETTINGS_AT_START)
    if command[:3] != ORDINARY_KERNEL or not is_same_python:
        return launch_kernel(command, **options)
    folder = os.path.abspath(options.get("cwd") or ".")
    server = _server()
    assert server.stdin and server.stdout
    print(json.dumps([command[3:], variables, folder]), file=server.stdin, flush=True)
    return ForkedKernel(int(server.stdout.readline()))


def pytest_configure() -> None:
    local_provisioner.launch_kernel = launch  # type: ignore[assignment]


def _become_a_kernel(arguments: list[str], variables: dict[str, str], folder: str) -> None:
    os.setsid()  # Jupyter stops a kernel, and all that it started, by its group.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    print(os.getpid(), flush=True)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for pipe_to_pytest in (sys.stdin, sys.stdout):
        os.dup2(nowhere, pipe_to_pytest.fileno())
    os.environ.clear()
    os.environ.update(variables, JPY_PARENT_PID=str(os.getppid()))  # It ends with its parent.
    os.chdir(folder)
    sys.path[0] = os.getcwd()  # As `python -m` would set it.
    multiprocessing.process.ORIGINAL_DIR = os.getcwd()  # type: ignore[attr-defined]
    sys.argv[1:] = arguments
    runpy.run_module("ipykernel_launcher", run_name="__main__", alter_sys=True)


def serve() -> None:
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So that a kernel that ends is gone at once.
    for request in sys.stdin:
        if os.fork() == 0:
            _become_a_kernel(*json.loads(request))
            return


if __name__ == "__main__":
    serve()
