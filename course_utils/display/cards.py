"""A titled block of text with a coloured edge, for verdicts, hints and errors."""

from dataclasses import dataclass
from html import escape

from course_utils.display.style import COLOURS

_EDGES = {"good": COLOURS["green"], "bad": COLOURS["red"], "warn": COLOURS["orange"]}


@dataclass(frozen=True, repr=False)
class Card:
    """Plain text in a terminal, HTML in a notebook. `detail` is set in a fixed-width font."""

    title: str
    text: str = ""
    detail: str = ""
    tone: str = "plain"

    def __repr__(self) -> str:
        return "\n".join(part for part in (self.title, self.text, self.detail) if part)

    def _repr_html_(self) -> str:
        # Text and background colours are inherited, so that it suits light and dark themes.
        edge = _EDGES.get(self.tone, COLOURS["blue"])
        body = f"<strong>{escape(self.title)}</strong>"
        if self.text:
            body += f'<div style="white-space:pre-wrap">{escape(self.text)}</div>'
        if self.detail:
            style = "white-space:pre-wrap;background:none;border:0;margin:.4em 0 0;padding:0"
            body += f'<pre style="{style}">{escape(self.detail)}</pre>'
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="padding:.5em .8em;margin:.2em 0;'
            f'overflow-wrap:anywhere;border-left:5px solid {edge};background:{edge}18">{body}</div>'
        )
