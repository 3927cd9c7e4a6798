"""Findings, and the report that shows them as text or in a notebook."""

from dataclasses import dataclass

from course_utils.display.cards import Card

SEVERITIES = {"error": "bad", "warning": "warn", "note": "plain"}

# Each code, and the lesson and heading that explain it.
SECTIONS = {
    "ragged-shape": ("01", "The fix"),
    "channels": ("04", "The fix"),
    "none-value": ("01", "What the default refuses"),
    "unsupported-type": ("01", "What the default refuses"),
    "transposed-list": ("01", "The default's rules"),
    "key-mismatch": ("01", "What the default refuses"),
    "dtype": ("01", "The default's rules"),
    "extra-axis": ("05", "Fold, run, unfold, average"),
    "last-batch": ("09", "A last batch of one"),
    "detection-target": ("02", "The list is not enough"),
    "container-lost": ("03", "The cause"),
    "not-pinned": ("03", "The asker's case"),
    "hf-format": ("04", "The cause"),
    "transform-input": ("09", "Transforms in the wrong order"),
    "indexing": ("09", "Indices that are not positions"),
    "mutated-data": ("09", "Editing what is stored"),
    "unpicklable": ("06", "The cause"),
    "repeated-randomness": ("06", "Copies repeat each other"),
    "duplicated-stream": ("06", "Copies of a stream"),
    "exhausted-stream": ("09", "A stream that runs once"),
    "stale-epoch": ("08", "Tell it the epoch"),
    "shared-handle": ("06", "One thing that is not copied"),
    "raised": ("09", "A method"),
}


@dataclass(frozen=True)
class Finding:
    """One cause. An `error` raises, a `warning` runs and is wrong, a `note` may be intended."""

    code: str
    severity: str
    message: str
    fix: str
    section: tuple[str, str] | None = None  # Where it differs from the code's usual one.

    @property
    def lesson(self) -> str:
        number, heading = self.section or SECTIONS[self.code]
        return f'Lesson {number}, "{heading}"'

    def card(self) -> Card:
        text = f"{self.message}\nFix: {self.fix}\nSee: {self.lesson}."
        return Card(f"{self.severity}: {self.code}", text, tone=SEVERITIES[self.severity])

    def __str__(self) -> str:
        return repr(self.card())


@dataclass(frozen=True, repr=False)
class Report:
    """`findings`, the most severe first, and what was and was not examined."""

    findings: list[Finding]
    examined: list[str]
    not_examined: list[str]

    @property
    def ok(self) -> bool:
        """Whether it found no error and no warning."""
        return all(finding.severity == "note" for finding in self.findings)

    def _cards(self) -> list[Card]:
        scope = [f"Examined: {'; '.join(self.examined) or 'nothing'}."]
        if self.not_examined:
            scope.append(f"Not examined: {'; '.join(self.not_examined)}.")
        count = len(self.findings)
        title = f"{count or 'No'} finding{'' if count == 1 else 's'}"
        tone = "good" if self.examined and not count else "plain"
        return [*(f.card() for f in self.findings), Card(title, "\n".join(scope), tone=tone)]

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self._cards()))

    def _repr_html_(self) -> str:
        return "".join(card._repr_html_() for card in self._cards())
