"""Grids of runs, transfer measures and reports."""
