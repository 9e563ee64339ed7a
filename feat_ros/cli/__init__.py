"""The `feat` command: arguments and printing."""
