"""Generates everything under data/ from a seed."""
