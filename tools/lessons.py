"""Turn a lesson's one source into its learner and solution notebooks, without running them."""

import copy
import hashlib
import re
from functools import cache
from pathlib import Path

from nbformat import NotebookNode, from_dict, v4

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = ROOT / "notebooks"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}

ANSWER = re.compile(r"^( *)# BEGIN ANSWER(?:: ([^\n]+))?\n(.*?)^ *# END ANSWER$\n?", re.M | re.S)
_CHECK = re.compile(r'^(check\("[^"]+", .+)\)$', re.M)


def sources(lesson: str = "") -> list[Path]:
    """The source of every lesson whose name starts with `lesson`."""
    return sorted((NOTEBOOKS / "src").glob(f"{lesson}*.py"))


def learner_path(source: Path) -> Path:
    return NOTEBOOKS / f"{source.stem}.ipynb"


def solution_path(source: Path) -> Path:
    return NOTEBOOKS / "solutions" / f"{source.stem}.ipynb"


@cache  # Parsing is slow, and the site and the tests read each source many times.
def _parsed(text: str) -> NotebookNode:
    import jupytext  # Not at the top: the GPU report runs where it is not installed.

    return jupytext.reads(text, fmt="py:percent")


def read_with_slides(source: Path) -> NotebookNode:
    """All of a source: the lesson, and the cells and tags that choose its slides."""
    return copy.deepcopy(_parsed(source.read_text("utf-8")))


def read_source(source: Path) -> NotebookNode:
    """The lesson in a source. Slides leave no trace, so changing them needs no new run."""
    notebook = read_with_slides(source)
    notebook.cells = [cell for cell in notebook.cells if "slide" not in tags(cell)]
    for cell in notebook.cells:
        kept = [tag for tag in tags(cell) if not tag.startswith("slide-")]
        if kept:
            cell.metadata["tags"] = kept
        else:
            cell.metadata.pop("tags", None)
    return notebook


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def title(source: Path) -> str:
    """A lesson's first heading, in Markdown, such as "05 · FiveCrop averaging"."""
    return re.findall(r"^# # (.+)", source.read_text("utf-8"), re.M)[0]


def following(source: Path) -> Path | None:
    """The source of the next lesson, if there is one."""
    return next((path for path in sources() if path.name > source.name), None)


def scores_cell(notebook: NotebookNode) -> NotebookNode:
    """A cell to put last, which prints the scores that the lesson's proof compares."""
    scores = notebook.metadata["lesson"]["scores"]
    return v4.new_code_cell(f"print('; '.join(f'{{k}} = {{v:.2f}}' for k, v in {scores}.items()))")


def blanked(code: str) -> str:
    """An exercise with each answer replaced by `return ...`, or by the line its marker gives."""
    return ANSWER.sub(lambda m: f"{m[1]}{m[2] or 'return ...'}  # your code here\n", code)


def answered(code: str) -> str:
    """An exercise with its answers in place, and a check that raises unless they are right."""
    return _CHECK.sub(r"\1, strict=True)", ANSWER.sub(r"\3", code))


def _link_onwards(notebook: NotebookNode, source: Path) -> None:
    """Link to the next lesson at the end, and also where a learner may skip *Going further*."""
    link = "That was the last lesson. Well done."
    onwards = following(source)
    if onwards:
        link = f"**Next:** [{title(onwards)}]({onwards.stem}.ipynb)"
        for cell in notebook.cells:
            cell.source = cell.source.replace(
                "\n## Going further\n", f"\n{link}, or read on.\n\n## Going further\n"
            )
    notebook.cells.append(v4.new_markdown_cell(link, id=f"cell-{len(notebook.cells)}"))


def generate(source: Path, *, solution: bool) -> NotebookNode:
    """One of the two notebooks, with no outputs. Notes for instructors are in neither."""
    notebook = read_source(source)
    lesson = notebook.metadata["lesson"]
    notebook.cells = [cell for cell in notebook.cells if "instructor" not in tags(cell)]
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = from_dict(
            {k: v for k, v in cell.metadata.items() if k in ("tags", "alt", "jupyter")}
        )
        if "exercise" in tags(cell):
            cell.source = answered(cell.source) if solution else blanked(cell.source)
    notebook.cells[0].source += (
        f"\n\n**Time (an estimate):** {lesson['teaching_minutes']} minutes to read and run, "
        f"and {lesson['exercise_minutes']} for the exercises."
    )
    _link_onwards(notebook, source)
    # `start` compares this with a learner's copy, to tell whether a newer version exists.
    text = "\n".join(cell.source for cell in notebook.cells)
    version = hashlib.sha256(text.encode()).hexdigest()[:12]
    notebook.metadata = from_dict(
        {
            "kernelspec": KERNEL,
            "language_info": {"name": "python", "pygments_lexer": "ipython3"},
            "lesson": {**lesson, "version": version},
        }
    )
    notebook.nbformat_minor = 5
    return notebook
