"""python -m tools.build_site [FOLDER]: the website, from the stored solutions and the manual.

Pages keep their places in the repository, so that one relative link works here and on a git host.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tools import lessons


def lesson_page(source: Path) -> NotebookNode:
    """The executed solution, with each exercise shown blank and its answer folded below."""
    page = nbformat.read(lessons.solution_path(source), 4)
    blanks, cells = lessons.generate(source, solution=False).cells, []
    for cell, blank in zip(page.cells, blanks, strict=True):
        if "exercise" in lessons.tags(cell):
            cells.append(nbformat.v4.new_markdown_cell(f"```python\n{blank.source}\n```"))
            prompts = {"code_prompt_show": "Show the answer", "code_prompt_hide": "Hide the answer"}
            cell.metadata.update(tags=["hide-cell"], mystnb=prompts)
        elif "alt" in cell.metadata:
            folded = cell.metadata.get("jupyter", {}).get("source_hidden")
            drawing = {"image": {"alt": cell.metadata["alt"]}}
            cell.metadata.update(tags=["hide-input"] if folded else [], mystnb=drawing)
        cells.append(cell)
    page.cells = cells
    return page


def outline(source: Path) -> str:
    """One page to teach from: the objectives, the running order and the instructor's notes."""
    notebook = lessons.read_source(source)
    lesson, (title, *opening) = notebook.metadata["lesson"], notebook.cells[0].source.splitlines()
    prose = [cell for cell in notebook.cells[1:] if cell.cell_type == "markdown"]
    notes = [cell.source for cell in prose if "instructor" in lessons.tags(cell)]
    order: list[tuple[str, list[str]]] = []
    for line in "\n".join(cell.source for cell in prose if not lessons.tags(cell)).splitlines():
        if line.startswith("## "):
            order.append((line[3:], []))
        elif line.startswith("### "):
            order[-1][1].append(line[4:])
    steps = [f"1. **{name}**" + (f": {'; '.join(parts)}" if parts else "") for name, parts in order]
    minutes = (
        f"An estimated {lesson['teaching_minutes']} minutes of teaching and "
        f"{lesson['exercise_minutes']} of exercises. "
        f"[Open the lesson](../notebooks/solutions/{source.stem}.ipynb)."
    )
    objectives = "\n".join(line for line in opening if line.startswith("- "))
    parts = [title.replace("# ", "# Teaching ", 1), f"*{lesson['question']}*", minutes]
    parts += ["## Objectives", objectives, "## Running order", "\n".join(steps), *notes]
    return "\n\n".join(parts) + "\n"


def stage(folder: Path) -> None:
    shutil.copytree(lessons.ROOT / "docs/site", folder, dirs_exist_ok=True)
    shutil.copytree(lessons.ROOT / "docs", folder / "docs", ignore=shutil.ignore_patterns("site"))
    for name in ("data", "notebooks/solutions", "outlines"):
        (folder / name).mkdir(parents=True)
    for name in ("data/README.md", "CONTRIBUTING.md"):
        shutil.copy(lessons.ROOT / name, folder / name)
    for source in lessons.sources():
        nbformat.write(lesson_page(source), folder / f"notebooks/solutions/{source.stem}.ipynb")
        (folder / f"outlines/{source.stem}.md").write_text(outline(source), encoding="utf-8")


def sphinx(staged: Path, target: Path) -> int:
    """Any warning, such as for a broken link, gives a non-zero status."""
    options = ["--fail-on-warning", "--quiet", "--doctree-dir", str(staged.parent / "doctrees")]
    return subprocess.call([sys.executable, "-m", "sphinx", *options, str(staged), str(target)])


def build(target: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        stage(staged := Path(scratch, "source"))
        if status := sphinx(staged, Path(scratch, "site")):
            return status
        shutil.copytree(Path(scratch, "site"), target, dirs_exist_ok=True)
    print(f"Open {target / 'index.html'}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/site"))
    sys.exit(build(parser.parse_args().folder))
