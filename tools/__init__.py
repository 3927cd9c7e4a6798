"""Tools for maintainers: build the notebooks, make the data, run the benchmark."""
