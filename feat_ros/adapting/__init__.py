"""Adapting a policy to a running robot: record, fit, transfer and try."""
