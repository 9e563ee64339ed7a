"""Wrapping a network from another trainer into a policy file."""
