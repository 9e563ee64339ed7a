"""The graph's settings and its list of processes."""
