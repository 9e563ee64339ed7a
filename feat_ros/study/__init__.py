"""Grids of runs, and the transfer measures."""
