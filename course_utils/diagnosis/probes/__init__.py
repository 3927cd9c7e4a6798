"""Observe a loader. A probe yields `(field of Evidence, value)` as it goes, and judges nothing."""
