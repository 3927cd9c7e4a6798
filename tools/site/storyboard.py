"""What a lesson's author chose for its slides. CONTRIBUTING.md explains the tags."""

import ast
import difflib
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from tools import lessons

STEPS = ("background", "symptom", "predict", "cause", "fix", "exercise", "proof", "recap")
TAGS_FOR = {"code": ("slide-code", "slide-output"), "markdown": ("slide-table",)}
HEADING = re.compile(r"^(?=#{2,3} )", re.M)
TABLE = re.compile(r"(?:^\|.*\n?)+", re.M)


@dataclass
class Exhibit:
    """What a slide shows of one of the lesson's cells."""

    code: str = ""
    table: str = ""
    outputs: list[NotebookNode] = field(default_factory=list)
    alt: str = ""


@dataclass
class Slide:
    step: str
    above: str  # The heading, and the words above the exhibits, in Markdown.
    below: str
    exhibits: list[Exhibit]
    notes: str


def _without_scaffolding(code: str) -> list[str]:
    """A cell's lines without `assert` and `expect_error`, which would give a prediction away."""
    lines = code.splitlines()
    for statement in reversed(ast.parse(code).body):
        start = statement.lineno - 1
        if isinstance(statement, ast.Assert):
            del lines[start : statement.end_lineno]
        elif isinstance(statement, ast.With) and lines[start].startswith("with expect_error("):
            inside = lines[statement.body[0].lineno - 1 : statement.end_lineno]
            lines[start : statement.end_lineno] = textwrap.dedent("\n".join(inside)).splitlines()
    return lines


def _line_with(words: str, lines: list[str]) -> int:
    for number, line in enumerate(lines):
        if words in line:
            return number
    raise ValueError(f"an excerpt names {words!r}, which is not in its cell, or is out of order.")


def _code(cell: NotebookNode) -> str:
    lines = _without_scaffolding(lessons.blanked(cell.source))
    if "excerpt" in cell.metadata:
        excerpt = cell.metadata["excerpt"]
        if not isinstance(excerpt, list) or len(excerpt) != 2:
            raise ValueError(f"the excerpt {excerpt!r} must be a list of two strings.")
        first, last = excerpt
        lines = lines[_line_with(first, lines) :]
        lines = lines[: _line_with(last, lines) + 1]
    code = textwrap.dedent("\n".join(lines)).strip()
    return re.sub(r"\n{3,}", "\n\n", code)


def _stored_outputs(cells: list[NotebookNode], solution: NotebookNode) -> dict[str, list]:
    """The outputs of each code cell, by its id.

    Cells are matched by their text, so a deck builds even if the solution is a few edits behind.
    """
    written = [cell for cell in cells if cell.cell_type == "code"]
    stored = [cell for cell in solution.cells if cell.cell_type == "code"]
    written_code = [lessons.answered(cell.source) for cell in written]
    stored_code = [cell.source for cell in stored]
    outputs = {}
    matcher = difflib.SequenceMatcher(None, written_code, stored_code, autojunk=False)
    for change, start, end, stored_start, stored_end in matcher.get_opcodes():
        if change == "equal":
            for cell, same in zip(written[start:end], stored[stored_start:stored_end], strict=True):
                outputs[cell.id] = same.outputs
            continue
        candidates = stored_code[stored_start:stored_end]
        for place in range(start, end):
            for closest in difflib.get_close_matches(written_code[place], candidates, n=1):
                match = stored[stored_start + candidates.index(closest)]
                outputs[written[place].id] = match.outputs
    return outputs


def _slide_tags(cell: NotebookNode) -> list[str]:
    return [tag for tag in lessons.tags(cell) if tag.startswith("slide-")]


def _exhibit(cell: NotebookNode, outputs: dict[str, list]) -> Exhibit:
    exhibit = Exhibit(alt=cell.metadata.get("alt", ""))
    first_line = cell.source.partition("\n")[0]
    for tag in _slide_tags(cell):
        if tag not in TAGS_FOR[cell.cell_type]:
            allowed = " or ".join(TAGS_FOR[cell.cell_type])
            raise ValueError(f"the cell {first_line!r} has the tag {tag}. It can have {allowed}.")
        if tag == "slide-code":
            exhibit.code = _code(cell)
        elif tag == "slide-table":
            table = TABLE.search(cell.source)
            if not table:
                raise ValueError(f"the cell {first_line!r} has slide-table, and no table.")
            exhibit.table = table[0]
        else:
            exhibit.outputs = outputs.get(cell.id, [])
            if not exhibit.outputs:
                raise ValueError(
                    f"the cell {first_line!r} has slide-output, and no output in the stored "
                    "solution. If the cell is new, run make notebooks."
                )
    return exhibit


def _is_prose(cell: NotebookNode) -> bool:
    return cell.cell_type == "markdown" and not {"slide", "instructor"} & set(lessons.tags(cell))


def _notes(cells: list[NotebookNode], first: int, last: int) -> str:
    """The prose from cell `first` to cell `last`, with what leads up to it and comments on it."""
    prose = [cell.source for cell in cells[first : last + 1] if _is_prose(cell)]
    before = [cell.source for cell in cells[:first] if _is_prose(cell)]
    after = [cell.source for cell in cells[last + 1 :] if _is_prose(cell)]
    if cells[first].cell_type == "code" and before:
        prose.insert(0, HEADING.split(before[-1])[-1])
    if cells[last].cell_type == "code" and after:
        prose.append(HEADING.split(after[0])[0])
    return "\n\n".join(prose).partition("\n## Going further")[0]


def _slide(cells: list[NotebookNode], start: int, end: int, outputs: dict[str, list]) -> Slide:
    """The slide that begins at cell `start`, with the tagged cells before `end`."""
    words = cells[start].source
    steps = [tag for tag in lessons.tags(cells[start]) if tag != "slide"]
    heading = words.partition("\n")[0]
    if len(steps) != 1 or steps[0] not in STEPS:
        raise ValueError(f"the slide {heading!r} needs one more tag, out of {', '.join(STEPS)}.")
    if not heading.startswith("## "):
        raise ValueError(f"the slide {heading!r} must begin with a heading, as in '## Heading'.")
    above, _, below = words.partition("\n---\n")
    shown = [place for place in range(start + 1, end) if _slide_tags(cells[place])]
    exhibits = [_exhibit(cells[place], outputs) for place in shown]
    next_cell = min(start + 1, len(cells) - 1)
    notes = _notes(cells, next_cell, max(shown, default=next_cell))
    return Slide(steps[0], above, below, exhibits, notes)


def storyboard(lesson: NotebookNode, solution: NotebookNode) -> list[Slide]:
    """The slides after the title, in order.

    Args:
        lesson: A source, as `lessons.read_with_slides` gives it.
        solution: Its executed notebook, from which the outputs come.
    """
    cells = lesson.cells
    starts = [place for place, cell in enumerate(cells) if "slide" in lessons.tags(cell)]
    for cell in cells[: min(starts, default=len(cells))]:
        if _slide_tags(cell):
            raise ValueError(f"a cell has the tag {_slide_tags(cell)[0]} before any slide begins.")
    outputs = _stored_outputs(cells, solution)
    ends = [*starts[1:], len(cells)]
    return [_slide(cells, start, end, outputs) for start, end in zip(starts, ends, strict=False)]


def storyboard_of(source: Path) -> list[Slide]:
    solution = nbformat.read(lessons.solution_path(source), 4)
    try:
        return storyboard(lessons.read_with_slides(source), solution)
    except ValueError as error:
        raise ValueError(f"In {source.name}, {error}") from None
