"""Robots, tasks, noise and file formats, shared by training and the nodes."""
