"""Whole episodes, their intervals, and video."""
