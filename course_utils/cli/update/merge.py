"""Put a learner's work into the new lesson: all of it, in order, and after what it uses."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from course_utils.cli.update import names
from course_utils.cli.update.alignment import align, merge_lines
from course_utils.study.catalogue import has_tag, source_of

Cell = dict[str, Any]
COMBINED = "You and the course both changed the next cell. It now has both changes."
KEPT_BOTH = "You had changed a cell that the course has rewritten or removed. Yours is next."
NOT_RUN = (
    " It is a *raw* cell, which does not run, because it would overwrite names that the lesson "
    "uses. Copy your changes into the lesson's own cell."
)
NEW_BLANK = "The course has changed this exercise's cell. Your answer is next. The new cell is:"
BROUGHT = "Your cell uses {}, which the lesson no longer defines here. The next cell does."
LOST = (
    "Your next cell uses {}, which the lesson no longer defines here, so it may fail. *Run All* "
    "will go on past it. It still works in your old file, in the `backups` folder."
)


@dataclass
class Work:
    """A cell that the learner wrote or changed."""

    cell: Cell
    original: Cell | None  # None if they added it.
    earlier: list[Cell]  # The course's cells that came before it in their notebook.
    after: int  # The last new cell whose counterpart came before it, or -1.
    counterpart: int | None  # The new version of the cell that they changed.


def _new_id() -> str:
    return uuid4().hex[:8]


def _new_cell(kind: str, source: str) -> Cell:
    cell: Cell = {"cell_type": kind, "id": _new_id(), "metadata": {}, "source": source}
    if kind == "code":
        cell.update(execution_count=None, outputs=[])
    return cell


def _note(text: str) -> Cell:
    cell = _new_cell("markdown", f"> **Update note.** {text}")
    cell["metadata"]["tags"] = ["update-note"]
    return cell


def _may_fail(cell: Cell) -> Cell:
    """Jupyter's Run All does not stop at an error in a cell with this tag."""
    metadata = cell.get("metadata", {})
    tags = sorted({*metadata.get("tags", []), "raises-exception"})
    return cell | {"metadata": metadata | {"tags": tags}}


def _find_work(original: list[Cell], mine: list[Cell], new: list[Cell]) -> list[Work]:
    began_as = {j: i for i, j in align(original, mine, by_id=True).items()}
    edited = [i for j, i in began_as.items() if source_of(mine[j]) != source_of(original[i])]
    became = align(original, new, favour=edited)
    found = []
    passed = 0  # How many original cells lie above.
    for position, cell in enumerate(mine):
        cell = cell | {"id": _new_id()}  # Its own may be missing, or be taken in the new lesson.
        source = began_as.get(position)
        after = max((became[i] for i in range(passed) if i in became), default=-1)
        if source is None:
            if source_of(cell).strip():
                found.append(Work(cell, None, original[:passed], after, None))
            continue
        if source in edited:
            found.append(Work(cell, original[source], original[:source], after, became.get(source)))
        passed = source + 1
    return found


def _with_dropped_lines(work: Work, merged: Cell) -> Work:
    """`work`, with what the course took out of its own cell counted as an earlier cell."""
    kept = names.defined_by(names.statements_in([merged]))
    dropped = [line.text for line in names.statements_in([work.cell]) if line.defines - kept]
    return replace(work, earlier=[*work.earlier, _new_cell("code", "\n".join(dropped))])


class _Notebook:
    """The new lesson, as the learner's work is put into it from top to bottom."""

    def __init__(self, new: list[Cell]) -> None:
        self.new = new
        self.cells: list[Cell] = []
        self.taken = 0  # How many of the new cells have been dealt with.
        self.reserved = names.defined_by(names.statements_in(new))

    def take_until(self, end: int) -> None:
        self.cells += self.new[self.taken : end]
        self.taken = max(self.taken, end)

    def defined(self) -> set[str]:
        return names.defined_by(names.statements_in(self.cells))

    def missing_for(self, cell: Cell, work: Work) -> set[str]:
        """The names that `cell` had from the old lesson, and does not have here."""
        needed = names.needed_by(names.statements_in([cell]))
        return (needed & names.defined_by(names.statements_in(work.earlier))) - self.defined()

    def wait_for_names(self, work: Work, limit: int) -> None:
        """Go on through the new cells, but not to `limit`, while they define what `work` needs."""
        for position in range(self.taken, limit):
            offered = names.defined_by(names.statements_in([self.new[position]]))
            if offered & self.missing_for(work.cell, work):
                self.take_until(position + 1)

    def add(self, cell: Cell, work: Work) -> None:
        """Add a cell of the learner's, with any definitions that the lesson has dropped."""
        missing = self.missing_for(cell, work)
        if not missing:
            self.cells.append(cell)
            return
        listed = ", ".join(f"`{name}`" for name in sorted(missing))
        earlier = names.statements_in(work.earlier)
        brought = names.definitions_of(missing, earlier, self.defined(), self.reserved)
        if brought:
            code = _new_cell("code", "\n".join(statement.text for statement in brought))
            self.cells += [_note(BROUGHT.format(listed)), _may_fail(code), _may_fail(cell)]
        else:
            self.cells += [_note(LOST.format(listed)), _may_fail(cell)]

    def add_beside(self, work: Work) -> None:
        """Keep the learner's version of a cell, where it cannot be merged with the course's."""
        statements = names.statements_in([work.cell])
        clashes = any(names.rebinds(statement, self.reserved) for statement in statements)
        if clashes and not (work.original and has_tag(work.original, "settings")):
            self.cells += [_note(KEPT_BOTH + NOT_RUN), _new_cell("raw", source_of(work.cell))]
        else:
            self.cells.append(_note(KEPT_BOTH))
            self.add(work.cell, work)

    def _merged(self, original: Cell, mine: Cell, new: Cell) -> Cell | None:
        text = merge_lines(source_of(original), source_of(mine), source_of(new))
        if text is None or (new["cell_type"] == "code" and names.parse(text) is None):
            return None
        return mine | {"source": text}

    def replace_next(self, work: Work, original: Cell) -> None:
        """Put the learner's changes into the next new cell."""
        new = self.new[self.taken]
        self.taken += 1
        metadata = work.cell.get("metadata", {}) | new["metadata"]
        mine = work.cell | {"id": new["id"], "metadata": metadata}  # The next update knows the id.
        if source_of(new) in (source_of(original), source_of(mine)):
            self.add(mine, work)
            return
        merged = self._merged(original, mine, new)
        is_answer = has_tag(new, "exercise")
        if merged and (is_answer or self._can_run(merged, work)):
            self.cells.append(_note(COMBINED))
            self.add(merged, _with_dropped_lines(work, merged))
        elif is_answer:
            self.cells.append(_note(f"{NEW_BLANK}\n\n```python\n{source_of(new)}\n```"))
            self.add(mine, work)
        else:
            self.cells.append(new)
            self.add_beside(work)

    def _can_run(self, merged: Cell, work: Work) -> bool:
        """A cell that the lesson depends on may lack nothing but imports, which can be brought."""
        work = _with_dropped_lines(work, merged)
        imports = [line for line in names.statements_in(work.earlier) if line.is_import]
        return self.missing_for(merged, work) <= names.defined_by(imports)


def merge(original: list[Cell], mine: list[Cell], new: list[Cell]) -> tuple[list[Cell], int]:
    """The cells of the updated notebook, and the number of notes that were added to it.

    Args:
        original: The cells that the learner began from.
        mine: The cells that they have now.
        new: The cells of the course's current version.
    """
    notebook = _Notebook(new)
    all_work = _find_work(original, mine, new)
    for number, work in enumerate(all_work):
        if work.original and work.counterpart is not None:
            notebook.take_until(work.counterpart)
            notebook.replace_next(work, work.original)
            continue
        # It may move down, to below what it uses, but never past the learner's next piece of work.
        places = (later.counterpart for later in all_work[number:])
        limit = next((place for place in places if place is not None), len(new))
        notebook.take_until(work.after + 1)
        notebook.wait_for_names(work, limit)
        if work.original:
            notebook.add_beside(work)
        else:
            notebook.add(work.cell, work)
    notebook.take_until(len(new))

    old_notes = sum(has_tag(cell, "update-note") for cell in mine)
    all_notes = sum(has_tag(cell, "update-note") for cell in notebook.cells)
    return notebook.cells, all_notes - old_notes
