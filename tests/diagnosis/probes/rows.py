"""Datasets that tell where their samples come from in one way each."""


class Rows:
    def __init__(self, length=10, **held):
        vars(self).update(held, length=length)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        raise AssertionError("No sample may be loaded.")


class Passing:
    """Takes each sample from another dataset, by a map that no attribute shows."""

    def __init__(self, inner, length, row_of):
        self.inner = inner
        self.length = length
        self.row_of = row_of

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.inner[self.row_of(index)]


class Opening:
    """Reads each sample from a file, which no attribute lists."""

    def __init__(self, paths):
        self.length = len(paths)
        self.path_of = paths.__getitem__

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        with open(self.path_of(index), "rb") as file:
            return file.read()


def files_in(folder, names):
    """An empty file for each name, as a list of paths."""
    for name in names:
        (folder / name).touch()
    return [str(folder / name) for name in names]
