"""Where the course's own files are."""

from pathlib import Path


def course_path(*parts: str) -> Path:
    """A path under `data` or `notebooks`, in a checkout or in an installed wheel."""
    package = Path(__file__).resolve().parent
    bundle = package / "_bundle"
    return (bundle if bundle.is_dir() else package.parent).joinpath(*parts)
