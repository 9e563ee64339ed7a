"""A simulator from a recording."""
