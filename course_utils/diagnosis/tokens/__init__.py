"""Read batches of tokens without a tokenizer: which fields go together, and what is padding."""

from course_utils.diagnosis.tokens.fields import texts_of
from course_utils.diagnosis.tokens.text import FEWEST_ROWS, IGNORED, MOSTLY, Row, Text, usual

__all__ = ["FEWEST_ROWS", "IGNORED", "MOSTLY", "Row", "Text", "texts_of", "usual"]
