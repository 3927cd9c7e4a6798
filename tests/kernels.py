"""Run code in a real Jupyter kernel."""

from nbclient import NotebookClient
from nbformat import v4


def run_cells(*cells, folder=".", timeout=180):
    """What the cells printed. An error or a hang in any of them raises."""
    notebook = v4.new_notebook(cells=[v4.new_code_cell(cell) for cell in cells])
    NotebookClient(
        notebook, timeout=timeout, resources={"metadata": {"path": str(folder)}}
    ).execute()
    return printed(notebook)


def printed(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(output.text for output in outputs if output.get("name") == "stdout")
