"""Time photo pipelines against each other."""
