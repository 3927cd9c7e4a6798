"""Give a learner their own copy of the notebooks, and open JupyterLab on it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from course_utils.paths import course_path


def lay_out(folder: Path) -> list[str]:
    """Copy in the notebooks that `folder` lacks, and say what happened. Never overwrites."""
    source = course_path("notebooks")
    added, kept, outdated = 0, 0, []
    for notebook in sorted([*source.glob("*.ipynb"), *source.glob("solutions/*.ipynb")]):
        target = folder / notebook.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        if _create(target, notebook.read_bytes()):
            added += 1
        else:
            kept += 1
            if _version(target) != _version(notebook):
                outdated.append(f"  {target.relative_to(folder)}")
    lines = [f"{folder}: added {added} notebooks, left {kept} as they were."]
    if outdated:
        lines += ["The course has a newer version of these:", *outdated]
        lines += ["To get one, rename your copy and run this command again."]
    return lines


def _version(notebook: Path) -> str | None:
    """The lesson's version, which stays the same however a learner edits the cells."""
    try:
        return json.loads(notebook.read_bytes())["metadata"]["lesson"]["version"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _create(target: Path, content: bytes) -> bool:
    try:
        file = target.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except BaseException:
        target.unlink()  # Half a notebook would be taken for the learner's work next time.
        raise
    return True


def lab_command(folder: Path) -> list[str]:
    """JupyterLab from this environment, on loopback only and with its usual token."""
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # As in most containers.
        command.append("--allow-root")
    return [*command, f"--ServerApp.root_dir={folder.resolve()}"]


def launch(folder: Path) -> int:
    """Run JupyterLab until it is shut down, and return its exit status."""
    with subprocess.Popen(lab_command(folder)) as lab:
        while True:
            try:
                return lab.wait()
            except KeyboardInterrupt:  # Jupyter got the same Ctrl-C, and asks before it stops.
                continue
